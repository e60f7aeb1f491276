#pragma once

#include <cmath>
#include <cstdint>

#include "base/host_device.hpp"

namespace tercel {

enum class BinaryKind : uint8_t {
  Add,
  Sub,
  Mul,
  Div,  ///< Integers truncate, and give 0 for a divisor of 0.
  Min,
  Max,
  Pow,
  Remainder,  ///< With the sign of the dividend.
  // Comparisons give Bool.
  Equal,
  Less,
  LessOrEqual,
  // For integers and Bool.
  And,
  Or,
  Xor,
  ShiftLeft,
  ShiftRight,
};

TERCEL_HOST_DEVICE constexpr bool is_comparison(BinaryKind kind) {
  return kind >= BinaryKind::Equal && kind <= BinaryKind::LessOrEqual;
}

/// The definition of each kind on real numbers. Min and Max keep NaN, and a comparison gives 0 or 1.
template <typename Real>
TERCEL_HOST_DEVICE Real binary(BinaryKind kind, Real a, Real b) {
  switch (kind) {
    case BinaryKind::Add: return a + b;
    case BinaryKind::Sub: return a - b;
    case BinaryKind::Mul: return a * b;
    case BinaryKind::Div: return a / b;
    case BinaryKind::Min: return a < b || std::isnan(a) ? a : b;
    case BinaryKind::Max: return a > b || std::isnan(a) ? a : b;
    case BinaryKind::Pow: return std::pow(a, b);
    case BinaryKind::Remainder: return std::fmod(a, b);
    case BinaryKind::Equal: return a == b ? 1 : 0;
    case BinaryKind::Less: return a < b ? 1 : 0;
    case BinaryKind::LessOrEqual: return a <= b ? 1 : 0;
    default: return 0;
  }
}

}  // namespace tercel
