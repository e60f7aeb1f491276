#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "tercel/tensor.hpp"

namespace tercel {

constexpr bool is_float(DataType type) {
  return type == DataType::Float32 || type == DataType::Float16 || type == DataType::BFloat16 ||
         type == DataType::Float64;
}

constexpr bool is_unsigned(DataType type) {
  return type == DataType::UInt8 || type == DataType::UInt16 || type == DataType::UInt32 || type == DataType::UInt64;
}

/// The least and greatest values of a type; the infinities for floats.
std::pair<double, double> range_of(DataType type);

/// Converts each element. Floats round to nearest even. Floats become integers by truncation, saturating, with NaN as
/// zero; integers wrap; anything but zero is true. A tensor that already has the type is returned as it is.
Tensor convert(const Tensor& tensor, DataType type);
/// The same into an existing tensor of that size.
void convert(const Tensor& tensor, Tensor& result);

template <typename T>
inline constexpr DataType kTypeOf = T::not_an_element_type;
template <>
inline constexpr DataType kTypeOf<float> = DataType::Float32;
template <>
inline constexpr DataType kTypeOf<double> = DataType::Float64;
template <>
inline constexpr DataType kTypeOf<uint8_t> = DataType::UInt8;
template <>
inline constexpr DataType kTypeOf<int32_t> = DataType::Int32;
template <>
inline constexpr DataType kTypeOf<int64_t> = DataType::Int64;
template <>
inline constexpr DataType kTypeOf<uint64_t> = DataType::UInt64;

/// The elements, converted to T.
template <typename T>
std::vector<T> values_of(const Tensor& tensor) {
  const Tensor converted = convert(tensor, kTypeOf<T>);
  return {converted.data<T>(), converted.data<T>() + converted.size()};
}

/// A tensor of `values`, converted to `type`.
template <typename T>
Tensor make_tensor(Shape shape, const std::vector<T>& values, DataType type = kTypeOf<T>) {
  const Tensor borrowed(kTypeOf<T>, {static_cast<int64_t>(values.size())}, const_cast<T*>(values.data()));
  return (type == kTypeOf<T> ? borrowed.clone() : convert(borrowed, type)).reshaped(std::move(shape));
}

}  // namespace tercel
