#pragma once

#include <cstdint>
#include <vector>

#include "tercel/tensor.hpp"

namespace tercel {

/// A copy whose axis i is the tensor's axis `axes[i]`, for elements that a file keeps in another order.
Tensor transposed(const Tensor& tensor, const std::vector<int64_t>& axes);

}  // namespace tercel
