#include "formats/keras/translator.hpp"

#include <algorithm>
#include <numeric>

#include "base/fail.hpp"
#include "formats/transposed.hpp"

namespace tercel::keras {
namespace {

/// The permutation that moves the last axis to second place.
Integers last_to_second(size_t rank) {
  Integers axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  std::rotate(axes.begin() + 1, axes.end() - 1, axes.end());
  return axes;
}

}  // namespace

int64_t Value::stored_axis(int64_t axis) const {
  const auto count = static_cast<int64_t>(rank);
  require(axis >= -count && axis < count, "a tensor of {} dimensions has no axis {}", rank, axis);
  if (axis < 0) axis += count;
  if (!moved || axis == 0) return axis;
  return axis == count - 1 ? 1 : axis + 1;
}

Value Translator::plain(const Value& x) {
  if (!x.moved) return x;
  Integers axes(x.rank);
  for (int64_t axis = 0; axis < std::ssize(axes); ++axis) axes[axis] = x.stored_axis(axis);
  return {builder.transpose(x.name, axes), x.rank};
}

Value Translator::moved(const Value& x) {
  if (x.moved || x.rank <= 2) return x;
  return {builder.transpose(x.name, last_to_second(x.rank)), x.rank, true};
}

Value Translator::planar(const Layer& layer, const Value& x) {
  require(layer.dimensions > 0 && x.rank == layer.dimensions + 2, "its input has {} dimensions", x.rank);
  return layer.channels_first() ? plain(x) : moved(x);
}

std::string Translator::weight(const Layer& layer, const std::string& role, const std::function<Tensor()>& make) {
  std::string& name = weights_[{&layer, role}];
  if (name.empty()) name = builder.constant(make(), role);
  return name;
}

Tensor Translator::aligned_with(const Value& x, const Tensor& tensor) {
  Shape shape = tensor.shape();
  require(shape.size() <= x.rank, "{} weights do not fit an input of {} dimensions", to_string(shape), x.rank);
  shape.insert(shape.begin(), x.rank - shape.size(), 1);
  return x.moved ? transposed(tensor.reshaped(shape), last_to_second(x.rank)) : tensor.reshaped(shape);
}

const Tensor& weight_of(const Layer& layer, size_t index, size_t rank) {
  require(index < layer.weights.size(), "it lacks weights");
  const Tensor& tensor = layer.weights[index];
  require(tensor.shape().size() == rank && tensor.size() > 0, "its array {} is {}, but must have {} dimensions", index,
          to_string(tensor.shape()), rank);
  return tensor;
}

}  // namespace tercel::keras
