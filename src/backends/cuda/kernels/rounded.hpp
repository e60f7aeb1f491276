#pragma once

#include "backends/cuda/kernels/launch.hpp"
#include "ops/rounded_math.hpp"

namespace tercel::cuda {

/// A thread for each element of `batches` products.
Launch multiply_rounded(const RoundedProduct& product, int64_t batches);

}  // namespace tercel::cuda
