#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>

#include "base/host_device.hpp"

// Inlined without fail, since kernels for several instruction sets include it. It has no branches, so loops vectorise.
#define TERCEL_ROUNDING TERCEL_HOST_DEVICE inline __attribute__((always_inline))

namespace tercel {

enum class Rounding : uint8_t { Nearest, TowardsZero, Stochastic };

/// A binary floating-point format in the manner of IEEE 754, no wider than float32.
struct FloatFormat {
  int exponent_bits = 8;
  int fraction_bits = 23;  ///< Those that are stored.
  bool flush_subnormals = false;
  bool saturate = false;  ///< An overflow gives the largest number, not infinity.
};

template <typename To, typename From>
TERCEL_ROUNDING To reinterpret(From from) {
  To to;
  std::memcpy(&to, &from, sizeof to);
  return to;
}

/// Arithmetic in a format, on doubles. A double holds the product of two floats exactly, and has more than twice their
/// bits, so rounding a sum to nearest twice gives what rounding it once would.
class Rounder {
 public:
  using Real = double;

  Rounder() = default;
  Rounder(const FloatFormat& format, Rounding rounding)
      : fraction_bits_(format.fraction_bits),
        least_normal_(std::ldexp(1.0, 2 - (1 << (format.exponent_bits - 1)))),
        least_(format.flush_subnormals ? least_normal_ : 0),
        largest_(std::ldexp(2 - std::ldexp(1.0, -format.fraction_bits), (1 << (format.exponent_bits - 1)) - 1)),
        overflow_(format.saturate || rounding == Rounding::TowardsZero ? largest_ : HUGE_VAL) {}

  /// |x| = n * step, where the step is the format's spacing at x; n is made whole. Stochastic rounding adds the top 24
  /// bits of `noise` to n, as a fraction, and truncates.
  template <Rounding kRounding>
  [[nodiscard]] TERCEL_ROUNDING double round(double x, uint32_t noise) const {
    constexpr int kExponentShift = 52;
    constexpr uint64_t kExponentMask = uint64_t{0x7FF} << kExponentShift;
    constexpr uint64_t kTwiceOne = uint64_t{2 * 1023} << kExponentShift;
    const double size = __builtin_fabs(x);
    const double bounded = size < largest_ ? size : largest_;
    const uint64_t binade = reinterpret<uint64_t>(bounded < least_normal_ ? least_normal_ : bounded) & kExponentMask;
    const uint64_t step = binade - (fraction_bits_ << kExponentShift);
    double steps = size * reinterpret<double>(kTwiceOne - step);
    if constexpr (kRounding == Rounding::Stochastic) steps += static_cast<int32_t>(noise >> 8U) * 0x1p-24;
    const double whole = kRounding == Rounding::Nearest ? __builtin_nearbyint(steps) : __builtin_floor(steps);
    double result = whole * reinterpret<double>(step);
    result = result < least_ ? 0 : result;
    const double beyond = size == HUGE_VAL ? size : overflow_;
    return __builtin_copysign(result > largest_ ? beyond : result, x);
  }

  template <Rounding kRounding>
  [[nodiscard]] TERCEL_ROUNDING double multiply(double a, double b, uint32_t noise) const {
    return round<kRounding>(a * b, noise);
  }

  template <Rounding kRounding>
  [[nodiscard]] TERCEL_ROUNDING double add(double a, double b, uint32_t noise) const {
    double sum = a + b;
    if constexpr (kRounding == Rounding::TowardsZero) {
      // A term too small to change the double still takes the sum below a number of the format.
      const double lost = sum == a ? b : sum == b ? a : 0;
      sum *= lost * sum < 0 ? 1 - 0x1p-52 : 1;
    }
    return round<kRounding>(sum, noise);
  }

 private:
  friend class NarrowRounder;

  uint64_t fraction_bits_ = 0;
  double least_normal_ = 0;
  double least_ = 0;
  double largest_ = 0;
  double overflow_ = 0;
};

/// Rounder's arithmetic to nearest, several times as fast, for formats to which a float is what a double is to a float.
class NarrowRounder {
 public:
  using Real = float;

  /// IEEE 754's kind of format, with under half a float's bits. Any product that does not round to zero must be exact,
  /// down to the last bit of one just above half the least step.
  TERCEL_ROUNDING static bool serves(const Rounder& rounder) {
    const uint64_t bits = rounder.fraction_bits_;
    return rounder.least_ == 0 && rounder.overflow_ == HUGE_VAL && bits <= 10 &&
           rounder.least_normal_ >= 0x1p-149 * static_cast<double>(uint64_t{1} << (3 * bits + 2));
  }

  TERCEL_ROUNDING explicit NarrowRounder(const Rounder& rounder)
      : dropped_bits_(23 - static_cast<uint32_t>(rounder.fraction_bits_)),
        least_normal_(static_cast<float>(rounder.least_normal_)),
        largest_(static_cast<float>(rounder.largest_)),
        shift_(least_normal_ * static_cast<float>(1U << dropped_bits_)) {}

  template <Rounding>
  [[nodiscard]] TERCEL_ROUNDING float multiply(float a, float b, uint32_t /*noise*/) const {
    return round(a * b);
  }

  template <Rounding>
  [[nodiscard]] TERCEL_ROUNDING float add(float a, float b, uint32_t /*noise*/) const {
    return round(a + b);
  }

 private:
  [[nodiscard]] TERCEL_ROUNDING float round(float x) const {
    const float size = __builtin_fabsf(x);
    const auto bits = reinterpret<uint32_t>(size);
    const uint32_t dropped = (1U << dropped_bits_) - 1;
    const uint32_t odd = (bits >> dropped_bits_) & 1U;
    const auto normal = reinterpret<float>((bits + dropped / 2 + odd) & ~dropped);
    const float subnormal = (size + shift_) - shift_;
    const float result = size >= least_normal_ ? normal : subnormal;
    return __builtin_copysignf(result > largest_ ? HUGE_VALF : result, x);
  }

  uint32_t dropped_bits_;
  float least_normal_;
  float largest_;
  float shift_;  ///< Floats from here up have the spacing of the format's subnormals.
};

/// A well-mixed function of a counter: MurmurHash3's finaliser.
TERCEL_ROUNDING uint32_t scramble(uint32_t bits) {
  bits = (bits ^ (bits >> 16U)) * 0x85EBCA6BU;
  bits = (bits ^ (bits >> 13U)) * 0xC2B2AE35U;
  return bits ^ (bits >> 16U);
}

}  // namespace tercel
