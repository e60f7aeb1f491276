#include "ops/movement.hpp"

#include <algorithm>

#include "base/limits.hpp"
#include "ops/support.hpp"
#include "ops/views.hpp"

namespace tercel {

std::string Concat::attributes() const { return fmt::format("axis {}", axis); }

Types Concat::infer(const Types& inputs) const {
  require(!inputs.empty(), "there is nothing to join");
  expect_axis(inputs.front(), axis);
  TensorType output = inputs.front();
  int64_t length = 0;
  for (const TensorType& input : inputs) {
    expect_alike(inputs.front(), input);
    output.shape[axis] = input.shape[axis];
    if (output != input) fail("cannot join {} and {} along axis {}", to_string(inputs.front()), to_string(input), axis);
    length += input.shape[axis];
  }
  output.shape[axis] = length;
  return {output};
}

void Concat::evaluate(const Evaluation& evaluation) const {
  Tensor& output = evaluation.outputs[0];
  const Strided whole = Strided::row_major(output.shape());
  int64_t start = 0;
  for (const Tensor& input : evaluation.inputs) {
    const Strided part = Slice::along(whole.shape, axis, start, input.shape()[axis]).view(whole);
    copy_elements(input.data(), Strided::row_major(input.shape()), output.data(), part, size_of(input.type()));
    start += input.shape()[axis];
  }
}

int64_t Pad::source(int64_t position, int64_t size) const {
  if (position >= 0 && position < size) return position;
  const auto modulo = [&](int64_t period) { return (position % period + period) % period; };
  switch (mode) {
    case PadMode::Constant: return -1;
    case PadMode::Edge: return std::clamp<int64_t>(position, 0, size - 1);
    case PadMode::Wrap: return modulo(size);
    case PadMode::Reflect: return size == 1 ? 0 : size - 1 - std::abs(modulo(2 * size - 2) - (size - 1));
  }
  return -1;
}

std::string Pad::attributes() const {
  return fmt::format("{} {} mode {}", list(before), list(after), static_cast<int>(mode));
}

Types Pad::infer(const Types& inputs) const {
  expect_count(inputs, 2);
  TensorType output = inputs[0];
  expect_rank(output, before.size());
  expect_rank(output, after.size());
  require(inputs[1].type == output.type && inputs[1].size() == 1, "the fill must be one {}", name_of(output.type));
  for (size_t axis = 0; axis < output.rank(); ++axis) {
    for (const int64_t width : {before[axis], after[axis]}) {
      require(width >= 0 && width <= limits::kTensorElements, "cannot pad by {}", width);
      require(width == 0 || mode == PadMode::Constant || inputs[0].shape[axis] > 0, "cannot extend an empty axis");
      output.shape[axis] += width;
    }
  }
  return {output};
}

void Pad::evaluate(const Evaluation& evaluation) const {
  const Tensor& input = evaluation.inputs[0];
  const Strided layout = Strided::row_major(input.shape());
  const size_t bytes = size_of(input.type());
  std::byte* to = evaluation.outputs[0].data();
  for_each_index(evaluation.outputs[0].shape(), [&](const auto& index) {
    int64_t position = 0;
    bool filled = false;
    for (size_t axis = 0; axis < index.size(); ++axis) {
      const int64_t from = source(index[axis] - before[axis], layout.shape[axis]);
      filled = filled || from < 0;
      position += from * layout.strides[axis];
    }
    to = std::copy_n(filled ? evaluation.inputs[1].data() : input.data() + position * bytes, bytes, to);
  });
}

Shape SpaceToDepth::blocked(const Shape& input) const {
  return {input[0], input[1], input[2] / block, block, input[3] / block, block};
}

Axes SpaceToDepth::permutation() const { return columns_first ? Axes{0, 5, 3, 1, 2, 4} : Axes{0, 3, 5, 1, 2, 4}; }

std::string SpaceToDepth::attributes() const {
  return fmt::format("{}{}", block, columns_first ? " columns first" : "");
}

Types SpaceToDepth::infer(const Types& inputs) const {
  const auto& [type, shape] = only(inputs);
  expect_rank(inputs[0], 4);
  if (block < 1 || block > shape[2] || shape[2] % block != 0 || shape[3] % block != 0) {
    fail("{} does not divide into blocks of {}", to_string(shape), block);
  }
  return {{type, {shape[0], shape[1] * block * block, shape[2] / block, shape[3] / block}}};
}

void SpaceToDepth::evaluate(const Evaluation& evaluation) const {
  const Tensor& input = evaluation.inputs[0];
  const Strided blocks = Strided::row_major(blocked(input.shape()));
  store(evaluation.outputs[0], gather_elements(input, Transpose{permutation()}.view(blocks)));
}

}  // namespace tercel
