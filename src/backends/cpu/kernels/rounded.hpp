#pragma once

#include <cstdint>

namespace tercel {
struct RoundedProduct;
}

namespace tercel::cpu {

inline constexpr int kRoundedRun = 256;

/// Up to kRoundedRun elements of one row of the product.
using MultiplyRounded = void(const RoundedProduct& product, int64_t row, int64_t first, int count);

}  // namespace tercel::cpu
