#include "ops/support.hpp"

#include <algorithm>

namespace tercel {

void expect_count(const Types& inputs, size_t count) {
  require(inputs.size() == count, "expected {} inputs, not {}", count, inputs.size());
}

void expect_float(const TensorType& input) {
  if (!is_float(input.type)) fail("expected real numbers, not {}", to_string(input));
}

void expect_rank(const TensorType& input, size_t rank) {
  if (input.rank() != rank) fail("expected {} dimensions, not {}", rank, to_string(input));
}

void expect_axis(const TensorType& input, size_t axis) {
  if (axis >= input.rank()) fail("{} has no axis {}", to_string(input), axis);
}

void expect_alike(const TensorType& a, const TensorType& b) {
  if (a.type != b.type || a.rank() != b.rank()) fail("{} does not go with {}", to_string(a), to_string(b));
}

const TensorType& only(const Types& inputs) {
  expect_count(inputs, 1);
  return inputs.front();
}

void store(Tensor& output, const Tensor& values) { std::copy_n(values.data(), output.byte_size(), output.data()); }

void store(Tensor& output, const std::vector<double>& values) {
  store(output, make_tensor(output.shape(), values, output.type()));
}

void store(Tensor& output, const std::vector<int64_t>& values) {
  store(output, make_tensor(output.shape(), values, output.type()));
}

Tensor broadcast(const Tensor& tensor, const Shape& shape) {
  return tensor.shape() == shape ? tensor
                                 : gather_elements(tensor, Strided::row_major(tensor.shape()).broadcast_to(shape));
}

AroundAxis::AroundAxis(const Shape& shape, size_t first, size_t end) {
  for (size_t axis = 0; axis < shape.size(); ++axis)
    (axis < first ? outer : axis < end ? length : inner) *= shape[axis];
}

}  // namespace tercel
