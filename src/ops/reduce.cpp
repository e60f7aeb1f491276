#include "ops/reduce.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "ops/elementwise.hpp"
#include "ops/support.hpp"

namespace tercel {
namespace {

/// Calls `work(values, combine)` with the input as doubles or integers, and stores what it returns.
template <typename Work>
void in_own_domain(const Evaluation& evaluation, Work work) {
  const Tensor& input = evaluation.inputs[0];
  if (is_float(input.type())) {
    store(evaluation.outputs[0], work(values_of<double>(input), binary<double>));
  } else {
    store(evaluation.outputs[0], work(values_of<int64_t>(input), [&](BinaryKind kind, int64_t a, int64_t b) {
            return integer_binary(kind, a, b, is_unsigned(input.type()));
          }));
  }
}

/// What a reduction over no elements gives.
Tensor identity_of(ReduceKind kind, DataType type) {
  const auto [least, greatest] = range_of(type);
  const double value = kind == ReduceKind::Max       ? least
                       : kind == ReduceKind::Min     ? greatest
                       : kind == ReduceKind::Product ? 1
                                                     : 0;
  return make_tensor({}, std::vector{value}, type);
}

}  // namespace

std::string_view Reduce::name() const {
  return std::array{"ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceProduct"}.at(static_cast<size_t>(kind));
}

std::string Reduce::attributes() const { return list(axes); }

Types Reduce::infer(const Types& inputs) const {
  TensorType output = only(inputs);
  for (const size_t axis : axes) {
    expect_axis(output, axis);
    output.shape[axis] = 1;
  }
  return {output};
}

void Reduce::evaluate(const Evaluation& evaluation) const {
  const Tensor& input = evaluation.inputs[0];
  const Tensor& output = evaluation.outputs[0];
  const Strided targets = Strided::row_major(output.shape()).broadcast_to(input.shape());
  const BinaryKind join =
      std::array{BinaryKind::Add, BinaryKind::Add, BinaryKind::Max, BinaryKind::Min, BinaryKind::Mul}.at(
          static_cast<size_t>(kind));
  in_own_domain(evaluation, [&]<typename T>(const std::vector<T>& values, auto combine) {
    std::vector<T> results(output.size(), values_of<T>(identity_of(kind, input.type())).front());
    auto value = values.begin();
    for_each_index(input.shape(), [&](const auto& index) {
      T& result = results[position_of(index, targets)];
      result = combine(join, result, *value++);
    });
    if (kind == ReduceKind::Mean) {
      const size_t count = values.size() / std::max<size_t>(results.size(), 1);
      for (T& sum : results) sum = combine(BinaryKind::Div, sum, static_cast<T>(count));
    }
    return results;
  });
}

std::string Accumulate::attributes() const { return fmt::format("{} on axis {}", product ? "product" : "sum", axis); }

Types Accumulate::infer(const Types& inputs) const {
  expect_axis(only(inputs), axis);
  return inputs;
}

void Accumulate::evaluate(const Evaluation& evaluation) const {
  const AroundAxis around(evaluation.inputs[0].shape(), axis);
  in_own_domain(evaluation, [&](auto values, auto combine) {
    for (int64_t line = 0; line < around.lines(); ++line) {
      for (int64_t i = 1; i < around.length; ++i) {
        auto& value = values[around.at(line, i)];
        value = combine(product ? BinaryKind::Mul : BinaryKind::Add, values[around.at(line, i - 1)], value);
      }
    }
    return values;
  });
}

std::string Softmax::attributes() const { return fmt::format("axis {}", axis); }

Types Softmax::infer(const Types& inputs) const {
  expect_float(only(inputs));
  expect_axis(inputs[0], axis);
  return inputs;
}

void Softmax::evaluate(const Evaluation& evaluation) const {
  std::vector<double> values = values_of<double>(evaluation.inputs[0]);
  const AroundAxis around(evaluation.inputs[0].shape(), axis);
  for (int64_t line = 0; line < around.lines(); ++line) {
    const auto at = [&, start = around.at(line, 0)](int64_t i) -> double& { return values[start + i * around.inner]; };
    double peak = -HUGE_VAL;
    double total = 0;
    for (int64_t i = 0; i < around.length; ++i) peak = std::max(peak, at(i));
    for (int64_t i = 0; i < around.length; ++i) total += at(i) = std::exp(at(i) - peak);
    for (int64_t i = 0; i < around.length; ++i) at(i) /= total;
  }
  store(evaluation.outputs[0], values);
}

std::string Normalise::attributes() const { return fmt::format("from axis {} epsilon {}", first_axis, epsilon); }

Types Normalise::infer(const Types& inputs) const { return Softmax{first_axis}.infer(inputs); }

void Normalise::evaluate(const Evaluation& evaluation) const {
  const Shape& shape = evaluation.inputs[0].shape();
  std::vector<double> values = values_of<double>(evaluation.inputs[0]);
  const AroundAxis around(shape, first_axis, shape.size());
  for (int64_t line = 0; line < around.lines(); ++line) {
    const std::span group(values.data() + line * around.length, around.length);
    const auto count = static_cast<double>(group.size());
    double sum = 0;
    double squares = 0;
    for (const double value : group) sum += value;
    for (double& value : group) {
      value -= sum / count;
      squares += value * value;
    }
    for (double& value : group) value /= std::sqrt(squares / count + epsilon);
  }
  store(evaluation.outputs[0], values);
}

}  // namespace tercel
