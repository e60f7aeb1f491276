#pragma once

#include <string>
#include <vector>

#include "base/fail.hpp"
#include "base/numbers.hpp"
#include "graph/operator.hpp"
#include "graph/strided.hpp"

// What shape rules and plain evaluations share. They compute in double or int64, whatever the tensors' type.
namespace tercel {

void expect_count(const Types& inputs, size_t count);
void expect_float(const TensorType& input);
void expect_rank(const TensorType& input, size_t rank);
void expect_axis(const TensorType& input, size_t axis);
/// One element type and one rank.
void expect_alike(const TensorType& a, const TensorType& b);

/// The only input.
const TensorType& only(const Types& inputs);

/// Converts `values` into an existing tensor.
void store(Tensor& output, const std::vector<double>& values);
void store(Tensor& output, const std::vector<int64_t>& values);
/// Copies from a tensor of the same type and size.
void store(Tensor& output, const Tensor& values);

/// A tensor's elements as a tensor of `shape`.
Tensor broadcast(const Tensor& tensor, const Shape& shape);

/// A row-major tensor as [outer, length, inner], around one axis or a run of them.
struct AroundAxis {
  int64_t outer = 1;
  int64_t length = 1;
  int64_t inner = 1;

  AroundAxis(const Shape& shape, size_t first, size_t end);
  AroundAxis(const Shape& shape, size_t axis) : AroundAxis(shape, axis, axis + 1) {}

  [[nodiscard]] int64_t lines() const { return outer * inner; }
  /// The position of element `i` of one of the lines along the axis.
  [[nodiscard]] int64_t at(int64_t line, int64_t i) const { return (line / inner * length + i) * inner + line % inner; }
};

/// Stands in attributes() for a table that is too long to print.
template <typename Numbers>
size_t fingerprint(const Numbers& numbers) {
  const auto bytes = std::as_bytes(std::span(numbers));
  return std::hash<std::string_view>()({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

/// "[1,2,3]".
template <typename Numbers>
std::string list(const Numbers& numbers) {
  std::string text = "[";
  for (const auto& number : numbers) text += fmt::format("{}{}", text.size() > 1 ? "," : "", number);
  return text + "]";
}

}  // namespace tercel
