#include "standard/call.hpp"

#include <algorithm>

#include "base/limits.hpp"
#include "base/numbers.hpp"

namespace tercel::standard {

Expr Call::constant(const Integers& numbers) const { return constant(make_tensor({std::ssize(numbers)}, numbers)); }

Expr Call::operator[](size_t index) const {
  require(has(index), "input {} is missing", index);
  return {graph_, inputs_[index]};
}

std::vector<Expr> Call::all() const {
  std::vector<Expr> inputs;
  for (size_t i = 0; i < std::max<size_t>(inputs_.size(), 1); ++i) inputs.push_back((*this)[i]);
  return inputs;
}

const Tensor& Call::value(size_t index) const {
  if (!(*this)[index]->constant) throw NeedsValue(index);
  return *inputs_[index]->constant;
}

Integers Call::integers_in(size_t index) const { return values_of<int64_t>(value(index)); }

int64_t Call::integer_in(size_t index) const {
  require((*this)[index]->size() == 1, "input {} must be a single number", index);
  return integers_in(index).front();
}

double Call::real_in(size_t index) const {
  require((*this)[index]->size() == 1, "input {} must be a single number", index);
  return values_of<double>(value(index)).front();
}

Integers Call::integers_in(size_t index, std::string_view attribute) const {
  return has(index) ? integers_in(index) : integers(attribute);
}

Integers Call::integers(std::string_view name, Integers usual) const {
  if (has(name)) return get<Integers>(name);
  return usual;
}

std::string_view Call::choice(std::string_view name, std::initializer_list<std::string_view> allowed) const {
  if (!has(name)) return *allowed.begin();
  const auto* found = std::ranges::find(allowed, get<std::string>(name));
  require(found != allowed.end(), "{} cannot be \"{}\"", name, get<std::string>(name));
  return *found;
}

DataType Call::type(std::string_view name, DataType usual) const {
  if (integer(name, 0) == 0) return usual;
  const std::optional<DataType> type = from_onnx_type(integer(name));
  require(type.has_value(), "ONNX's element type {} is not supported", integer(name));
  return *type;
}

Axes to_axes(const Integers& axes, size_t rank) {
  Axes result;
  const auto count = static_cast<int64_t>(rank);
  for (const int64_t axis : axes) {
    require(axis >= -count && axis < count, "a tensor of {} dimensions has no axis {}", rank, axis);
    const size_t positive = axis < 0 ? axis + count : axis;
    require(std::ranges::count(result, positive) == 0, "the axis {} is named twice", axis);
    result.push_back(positive);
  }
  return result;
}

Axes axes_from(size_t first, size_t rank) {
  Axes axes;
  for (size_t axis = first; axis < rank; ++axis) axes.push_back(axis);
  return axes;
}

int64_t extent(const Shape& shape, size_t first, size_t end) {
  require(first <= end && end <= shape.size(), "the shape {} has too few dimensions", to_string(shape));
  return element_count(Shape(shape.begin() + first, shape.begin() + end));
}

int64_t checked_size(int64_t size, std::string_view what, int64_t least) {
  require(size >= least && size <= limits::kTensorElements, "{} cannot be {}", what, size);
  return size;
}

}  // namespace tercel::standard
