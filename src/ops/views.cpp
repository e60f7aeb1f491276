#include "ops/views.hpp"

#include <algorithm>

#include "ops/elementwise.hpp"
#include "ops/support.hpp"

namespace tercel {
namespace {

template <typename Op>
void evaluate_view(const Op& op, const Evaluation& evaluation) {
  const Tensor& input = evaluation.inputs[0];
  Tensor& output = evaluation.outputs[0];
  copy_elements(input.data(), op.view(Strided::row_major(input.shape())), output.data(),
                Strided::row_major(output.shape()), size_of(input.type()));
}

}  // namespace

std::optional<Strided> Reshape::view(const Strided& input) const {
  Strided output = Strided::row_major(shape);
  output.offset = input.offset;
  if (element_count(shape) == 0) return output;

  // From the innermost axis outwards, each new axis takes its extent out of a run of evenly spaced elements.
  size_t next = input.shape.size();
  int64_t run = 1;
  int64_t stride = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    while (run % shape[axis] != 0) {
      --next;
      if (input.shape[next] == 1) continue;
      if (run == 1) stride = input.strides[next];
      if (input.strides[next] != stride * run) return std::nullopt;
      run *= input.shape[next];
    }
    output.strides[axis] = stride;
    stride *= shape[axis];
    run /= shape[axis];
  }
  return output;
}

std::string Reshape::attributes() const { return to_string(shape); }

Types Reshape::infer(const Types& inputs) const {
  const TensorType& input = only(inputs);
  if (input.size() != element_count(shape)) fail("cannot reshape {} to {}", to_string(input.shape), to_string(shape));
  return {{input.type, shape}};
}

void Reshape::evaluate(const Evaluation& evaluation) { store(evaluation.outputs[0], evaluation.inputs[0]); }

Strided Transpose::view(const Strided& input) const {
  Strided output{.offset = input.offset};
  for (const size_t axis : permutation) {
    output.shape.push_back(input.shape[axis]);
    output.strides.push_back(input.strides[axis]);
  }
  return output;
}

Transpose Transpose::inverse() const {
  Axes back(permutation.size());
  for (size_t axis = 0; axis < back.size(); ++axis) back[permutation[axis]] = axis;
  return {back};
}

std::string Transpose::attributes() const { return list(permutation); }

Types Transpose::infer(const Types& inputs) const {
  const TensorType& input = only(inputs);
  if (!std::ranges::is_permutation(permutation, all_axes(input.rank()))) {
    fail("{} does not permute the axes of {}", list(permutation), to_string(input));
  }
  return {{input.type, view(Strided::row_major(input.shape)).shape}};
}

void Transpose::evaluate(const Evaluation& evaluation) const { evaluate_view(*this, evaluation); }

Slice Slice::along(const Shape& input, size_t axis, int64_t start, int64_t count, int64_t step) {
  Slice slice{std::vector<int64_t>(input.size(), 0), std::vector<int64_t>(input.size(), 1), input};
  slice.starts.at(axis) = start;
  slice.steps[axis] = step;
  slice.shape[axis] = count;
  return slice;
}

Strided Slice::view(const Strided& input) const {
  Strided output{shape, input.strides, position_of(starts, input)};
  for (size_t axis = 0; axis < shape.size(); ++axis) output.strides[axis] *= steps[axis];
  return output;
}

std::string Slice::attributes() const {
  return fmt::format("{} from {} by {}", to_string(shape), list(starts), list(steps));
}

Types Slice::infer(const Types& inputs) const {
  const TensorType& input = only(inputs);
  for (const size_t rank : {starts.size(), steps.size(), shape.size()}) expect_rank(input, rank);
  element_count(shape);  // Enforces the limits.
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const auto inside = [&](int64_t position) { return position >= 0 && position < input.shape[axis]; };
    if (shape[axis] > 0 && !(inside(starts[axis]) && inside(starts[axis] + (shape[axis] - 1) * steps[axis]))) {
      fail("the slice {} leaves {}", attributes(), to_string(input));
    }
  }
  return {{input.type, shape}};
}

void Slice::evaluate(const Evaluation& evaluation) const { evaluate_view(*this, evaluation); }

std::string Broadcast::attributes() const { return to_string(shape); }

Types Broadcast::infer(const Types& inputs) const {
  const TensorType& input = only(inputs);
  const TensorType output{input.type, shape};
  if (broadcast_shape({input, output}) != shape) fail("cannot broadcast {} to {}", to_string(input), to_string(shape));
  return {output};
}

void Broadcast::evaluate(const Evaluation& evaluation) const { evaluate_view(*this, evaluation); }

}  // namespace tercel
