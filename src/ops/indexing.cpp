#include "ops/indexing.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "ops/elementwise.hpp"
#include "ops/support.hpp"

namespace tercel {
namespace {

void check_indices(const TensorType& data, const TensorType& indices, size_t axis) {
  expect_axis(data, axis);
  require(indices.type == DataType::Int64, "the indices are {}, not int64", name_of(indices.type));
}

void check_element_indices(const TensorType& data, const TensorType& indices, size_t axis) {
  check_indices(data, indices, axis);
  expect_rank(indices, data.rank());
  for (size_t other = 0; other < data.rank(); ++other) {
    if (other != axis && indices.shape[other] > data.shape[other]) {
      fail("the indices {} are larger than the data {}", to_string(indices.shape), to_string(data.shape));
    }
  }
}

/// For each of the indices, the position in the data that it stands for.
std::vector<int64_t> element_positions(const Shape& data, const Tensor& indices, size_t axis) {
  const Strided layout = Strided::row_major(data);
  std::vector<int64_t> positions;
  for_each_index(indices.shape(), [&](const auto& index) {
    const int64_t chosen = checked_index(indices.data<int64_t>()[positions.size()], data[axis]);
    positions.push_back(position_of(index, layout) + (chosen - index[axis]) * layout.strides[axis]);
  });
  return positions;
}

template <typename T>
void rank_lines(const TopK& op, const Tensor& input, Tensor& output) {
  const std::vector<T> values = values_of<T>(input);
  const AroundAxis from(input.shape(), op.axis);
  const AroundAxis to(output.shape(), op.axis);
  const auto greater = [](T a, T b) { return a > b || (std::isnan(a) && !std::isnan(b)); };
  std::vector<int64_t> order(from.length);
  for (int64_t line = 0; line < from.lines(); ++line) {
    const T* start = values.data() + from.at(line, 0);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::partial_sort(order, order.begin() + op.count, [&](int64_t i, int64_t j) {
      const T a = start[(op.largest ? i : j) * from.inner];
      const T b = start[(op.largest ? j : i) * from.inner];
      return greater(a, b) || (!greater(b, a) && i < j);
    });
    for (int64_t i = 0; i < op.count; ++i) output.data<int64_t>()[to.at(line, i)] = order[i];
  }
}

}  // namespace

int64_t checked_index(int64_t index, int64_t size) {
  if (index < -size || index >= size) fail("the index {} is outside an axis of {} elements", index, size);
  return index < 0 ? index + size : index;
}

std::string Gather::attributes() const { return fmt::format("axis {}", axis); }

Types Gather::infer(const Types& inputs) const {
  expect_count(inputs, 2);
  check_indices(inputs[0], inputs[1], axis);
  Shape shape = inputs[0].shape;
  shape.insert(shape.erase(shape.begin() + axis), inputs[1].shape.begin(), inputs[1].shape.end());
  return {{inputs[0].type, shape}};
}

void Gather::evaluate(const Evaluation& evaluation) const {
  const Tensor& data = evaluation.inputs[0];
  const Tensor& indices = evaluation.inputs[1];
  const AroundAxis around(data.shape(), axis);
  const size_t bytes = around.inner * size_of(data.type());
  std::byte* to = evaluation.outputs[0].data();
  for (int64_t outer = 0; outer < around.outer; ++outer) {
    for (const int64_t index : std::span(indices.data<int64_t>(), indices.size())) {
      to = std::copy_n(data.data() + (outer * around.length + checked_index(index, around.length)) * bytes, bytes, to);
    }
  }
}

std::string GatherElements::attributes() const { return fmt::format("axis {}", axis); }

Types GatherElements::infer(const Types& inputs) const {
  expect_count(inputs, 2);
  check_element_indices(inputs[0], inputs[1], axis);
  return {{inputs[0].type, inputs[1].shape}};
}

void GatherElements::evaluate(const Evaluation& evaluation) const {
  const Tensor& data = evaluation.inputs[0];
  const size_t bytes = size_of(data.type());
  std::byte* to = evaluation.outputs[0].data();
  for (const int64_t position : element_positions(data.shape(), evaluation.inputs[1], axis)) {
    to = std::copy_n(data.data() + position * bytes, bytes, to);
  }
}

std::string ScatterElements::attributes() const {
  return fmt::format("axis {} {}", axis, combine ? Binary{*combine}.name() : "");
}

Types ScatterElements::infer(const Types& inputs) const {
  expect_count(inputs, 3);
  check_element_indices(inputs[0], inputs[1], axis);
  if (inputs[2] != TensorType{inputs[0].type, inputs[1].shape}) {
    fail("the updates {} do not fit the indices {}", to_string(inputs[2]), to_string(inputs[1].shape));
  }
  return {inputs[0]};
}

void ScatterElements::evaluate(const Evaluation& evaluation) const {
  const Tensor& data = evaluation.inputs[0];
  const std::vector<int64_t> positions = element_positions(data.shape(), evaluation.inputs[1], axis);
  const auto scatter = [&]<typename T>(T, auto join) {
    std::vector<T> values = values_of<T>(data);
    const std::vector<T> updates = values_of<T>(evaluation.inputs[2]);
    for (size_t i = 0; i < positions.size(); ++i) {
      values[positions[i]] = combine ? join(values[positions[i]], updates[i]) : updates[i];
    }
    store(evaluation.outputs[0], values);
  };
  if (is_float(data.type())) {
    scatter(double{}, [&](double a, double b) { return binary(*combine, a, b); });
  } else {
    scatter(int64_t{}, [&](int64_t a, int64_t b) { return integer_binary(*combine, a, b, is_unsigned(data.type())); });
  }
}

std::string TopK::attributes() const {
  return fmt::format("{} {} on axis {}", count, largest ? "largest" : "smallest", axis);
}

Types TopK::infer(const Types& inputs) const {
  expect_axis(only(inputs), axis);
  Shape shape = inputs[0].shape;
  require(count >= 0 && count <= shape[axis], "cannot take the top {} of {} elements", count, shape[axis]);
  shape[axis] = count;
  return {{DataType::Int64, shape}};
}

void TopK::evaluate(const Evaluation& evaluation) const {
  const DataType type = evaluation.inputs[0].type();
  const auto rank = is_float(type)      ? rank_lines<double>
                    : is_unsigned(type) ? rank_lines<uint64_t>
                                        : rank_lines<int64_t>;
  rank(*this, evaluation.inputs[0], evaluation.outputs[0]);
}

}  // namespace tercel
