#pragma once

#include <cfloat>

#include "graph/rounding.hpp"

namespace tercel {

/// NarrowRounder's arithmetic in half the instructions, for formats with a float's own exponent, such as bfloat16.
/// Their numbers are floats whose last bits are zero, subnormal ones too, and a carry out of the largest is infinity.
class ShortFloatRounder {
 public:
  using Real = float;

  TERCEL_ROUNDING static bool serves(const Rounder& rounder) {
    return NarrowRounder::serves(rounder) && largest(rounder) <= FLT_MAX;
  }

  TERCEL_ROUNDING explicit ShortFloatRounder(const Rounder& rounder)
      : dropped_bits_(static_cast<uint32_t>(__builtin_ctz(reinterpret<uint32_t>(largest(rounder))))) {}

  template <Rounding>
  [[nodiscard]] TERCEL_ROUNDING float multiply(float a, float b, uint32_t /*noise*/) const {
    return round(a * b);
  }

  template <Rounding>
  [[nodiscard]] TERCEL_ROUNDING float add(float a, float b, uint32_t /*noise*/) const {
    return round(a + b);
  }

 private:
  /// Infinite if the format has fewer exponents than a float.
  TERCEL_ROUNDING static float largest(const Rounder& rounder) {
    return static_cast<float>(rounder.round<Rounding::TowardsZero>(FLT_MAX, 0));
  }

  [[nodiscard]] TERCEL_ROUNDING float round(float x) const {
    const auto bits = reinterpret<uint32_t>(x);
    const uint32_t dropped = (1U << dropped_bits_) - 1;
    const uint32_t odd = (bits >> dropped_bits_) & 1U;
    // A NaN's payload must not carry. Arithmetic has set its first bit, which is kept.
    const uint32_t half = __builtin_isnan(x) ? 0 : dropped / 2 + odd;
    return reinterpret<float>((bits + half) & ~dropped);
  }

  uint32_t dropped_bits_;
};

}  // namespace tercel
