#include "graph/strided.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <numeric>

namespace tercel {
namespace {

template <size_t kSize>
void copy_row(const std::byte* from, int64_t from_step, std::byte* to, int64_t to_step, int64_t count) {
  constexpr auto kStep = static_cast<int64_t>(kSize);
  for (int64_t i = 0; i < count; ++i) std::memcpy(to + i * to_step * kStep, from + i * from_step * kStep, kSize);
}

}  // namespace

Axes all_axes(size_t rank) {
  Axes axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

Strided Strided::row_major(const Shape& shape) {
  return in_order(shape, all_axes(shape.size()), shape.empty() ? 1 : shape.back());
}

Strided Strided::in_order(const Shape& shape, const Axes& order, int64_t pitch) {
  Strided layout{shape, std::vector<int64_t>(shape.size())};
  int64_t stride = 1;
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    layout.strides[*axis] = stride;
    stride *= axis == order.rbegin() ? pitch : shape[*axis];
  }
  return layout;
}

Strided Strided::broadcast_to(const Shape& target) const {
  Strided layout{target, strides, offset};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != target[axis]) layout.strides[axis] = 0;
  }
  return layout;
}

Axes Strided::order() const {
  // Axes along which nothing moves go outermost.
  const auto reach = [&](size_t axis) {
    return shape[axis] == 1 || strides[axis] == 0 ? INT64_MAX : std::abs(strides[axis]);
  };
  Axes axes = all_axes(shape.size());
  std::ranges::stable_sort(axes, std::greater{}, reach);
  return axes;
}

bool Strided::is_row_major() const {
  Strided dense = row_major(shape);
  dense.offset = offset;
  return addresses_like(dense);
}

bool Strided::addresses_like(const Strided& other) const {
  if (shape != other.shape || offset != other.offset) return false;
  return std::ranges::all_of(all_axes(shape.size()),
                             [&](size_t axis) { return shape[axis] == 1 || strides[axis] == other.strides[axis]; });
}

void coalesce(std::span<Strided> operands) {
  const std::vector<Strided> before(operands.begin(), operands.end());
  for (Strided& operand : operands) operand = {.offset = operand.offset};
  for (const size_t axis : before.front().order()) {
    const int64_t extent = before.front().shape[axis];
    if (extent == 1) continue;
    bool continues_previous = !operands.front().shape.empty();
    for (size_t i = 0; i < operands.size() && continues_previous; ++i) {
      continues_previous = operands[i].strides.back() == before[i].strides[axis] * extent;
    }
    for (size_t i = 0; i < operands.size(); ++i) {
      if (!continues_previous) {
        operands[i].shape.push_back(1);
        operands[i].strides.push_back(0);
      }
      operands[i].shape.back() *= extent;
      operands[i].strides.back() = before[i].strides[axis];
    }
  }
  for (Strided& operand : operands) {
    if (operand.shape.empty()) operand = {{1}, {1}, operand.offset};
  }
}

bool next_index(std::span<int64_t> index, std::span<const int64_t> shape) {
  for (size_t axis = index.size(); axis-- > 0;) {
    if (++index[axis] < shape[axis]) return true;
    index[axis] = 0;
  }
  return false;
}

int64_t position_of(std::span<const int64_t> index, const Strided& layout) {
  return std::inner_product(index.begin(), index.end(), layout.strides.begin(), layout.offset);
}

StridedCopy::StridedCopy(const Strided& source, const Strided& target, size_t element_size)
    : sides_{target, source}, size_(static_cast<int64_t>(element_size)) {
  if (element_count(target.shape) > 0) coalesce(sides_);
}

void StridedCopy::operator()(const std::byte* from, std::byte* to) const {
  if (element_count(sides_[0].shape) > 0) copy(0, from + sides_[1].offset * size_, to + sides_[0].offset * size_);
}

void StridedCopy::copy(size_t axis, const std::byte* from, std::byte* to) const {
  const auto& [write, read] = sides_;
  if (axis + 1 == write.shape.size()) {
    const auto row = size_ == 1 ? copy_row<1> : size_ == 2 ? copy_row<2> : size_ == 4 ? copy_row<4> : copy_row<8>;
    return row(from, read.strides[axis], to, write.strides[axis], write.shape[axis]);
  }
  for (int64_t i = 0; i < write.shape[axis]; ++i)
    copy(axis + 1, from + i * read.strides[axis] * size_, to + i * write.strides[axis] * size_);
}

void copy_elements(const std::byte* from, const Strided& source, std::byte* to, const Strided& target,
                   size_t element_size) {
  StridedCopy(source, target, element_size)(from, to);
}

Tensor gather_elements(const Tensor& tensor, const Strided& layout) {
  Tensor result(tensor.type(), layout.shape);
  copy_elements(tensor.data(), layout, result.data(), Strided::row_major(layout.shape), size_of(tensor.type()));
  return result;
}

}  // namespace tercel
