#include "base/numbers.hpp"

#include <fp16.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <type_traits>

#include "base/fail.hpp"

namespace tercel {
namespace {

struct Half {
  uint16_t bits;
};
struct BrainFloat {
  uint16_t bits;
};
struct Boolean {
  uint8_t byte;
};

template <typename Visitor>
auto with_element_type(DataType type, Visitor&& visit) {
  switch (type) {
    case DataType::Float32: return visit(float{});
    case DataType::Float16: return visit(Half{});
    case DataType::BFloat16: return visit(BrainFloat{});
    case DataType::Float64: return visit(double{});
    case DataType::Int8: return visit(int8_t{});
    case DataType::Int16: return visit(int16_t{});
    case DataType::Int32: return visit(int32_t{});
    case DataType::Int64: return visit(int64_t{});
    case DataType::UInt8: return visit(uint8_t{});
    case DataType::UInt16: return visit(uint16_t{});
    case DataType::UInt32: return visit(uint32_t{});
    case DataType::UInt64: return visit(uint64_t{});
    case DataType::Bool: return visit(Boolean{});
  }
  fail("unknown element type {}", static_cast<int>(type));
}

float load(Half value) { return fp16_ieee_to_fp32_value(value.bits); }
float load(BrainFloat value) { return std::bit_cast<float>(uint32_t{value.bits} << 16); }
uint8_t load(Boolean value) { return value.byte != 0 ? 1 : 0; }
template <typename T>
T load(T value) {
  return value;
}

/// Rounds to odd, so that a second rounding to 16 bits gives what a single one would.
template <typename From>
float narrow_for_second_rounding(From value) {
  const auto wide = static_cast<double>(value);
  const auto nearest = static_cast<float>(wide);
  if (nearest == wide || !std::isfinite(nearest)) return nearest;
  const uint32_t towards_zero = std::bit_cast<uint32_t>(nearest) - (std::abs(nearest) > std::abs(wide) ? 1 : 0);
  return std::bit_cast<float>(towards_zero | 1U);
}

BrainFloat to_brain_float(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  if (std::isnan(value)) return {static_cast<uint16_t>((bits >> 16) | 0x40U)};
  return {static_cast<uint16_t>((bits + 0x7FFFU + ((bits >> 16) & 1U)) >> 16)};
}

template <typename To, typename From>
To store(From value) {
  if constexpr (std::is_same_v<To, Half>) {
    return {fp16_ieee_from_fp32_value(narrow_for_second_rounding(value))};
  } else if constexpr (std::is_same_v<To, BrainFloat>) {
    return to_brain_float(narrow_for_second_rounding(value));
  } else if constexpr (std::is_same_v<To, Boolean>) {
    return {static_cast<uint8_t>(value != 0)};
  } else if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
    using Limits = std::numeric_limits<To>;
    if (std::isnan(value)) return 0;
    if (value >= static_cast<From>(Limits::max())) return Limits::max();
    return value <= static_cast<From>(Limits::min()) ? Limits::min() : static_cast<To>(value);
  } else {
    return static_cast<To>(value);
  }
}

}  // namespace

std::pair<double, double> range_of(DataType type) {
  return with_element_type(type, []<typename T>(T) -> std::pair<double, double> {
    if constexpr (std::is_integral_v<T>) {
      return {static_cast<double>(std::numeric_limits<T>::min()), static_cast<double>(std::numeric_limits<T>::max())};
    } else if constexpr (std::is_same_v<T, Boolean>) {
      return {0, 1};
    } else {
      return {-std::numeric_limits<double>::infinity(), std::numeric_limits<double>::infinity()};
    }
  });
}

Tensor convert(const Tensor& tensor, DataType type) {
  if (tensor.type() == type) return tensor;
  Tensor result(type, tensor.shape());
  convert(tensor, result);
  return result;
}

void convert(const Tensor& tensor, Tensor& result) {
  with_element_type(tensor.type(), [&]<typename From>(From) {
    with_element_type(result.type(), [&]<typename To>(To) {
      std::transform(tensor.data<From>(), tensor.data<From>() + tensor.size(), result.data<To>(),
                     [](From value) { return store<To>(load(value)); });
    });
  });
}

}  // namespace tercel
