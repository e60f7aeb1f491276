#include "formats/transposed.hpp"

#include <cstring>

namespace tercel {

Tensor transposed(const Tensor& tensor, const std::vector<int64_t>& axes) {
  const size_t rank = axes.size();
  const size_t width = size_of(tensor.type());
  Shape strides(rank, static_cast<int64_t>(width));
  for (size_t axis = rank; axis > 1; --axis) strides[axis - 2] = strides[axis - 1] * tensor.shape().at(axis - 1);
  Shape shape;
  for (const int64_t axis : axes) shape.push_back(tensor.shape().at(axis));

  Tensor result(tensor.type(), shape);
  Shape position(rank, 0);
  int64_t source = 0;
  for (size_t target = 0; target < result.byte_size(); target += width) {
    std::memcpy(result.data() + target, tensor.data() + source, width);
    for (size_t axis = rank; axis-- > 0;) {
      source += strides[axes[axis]];
      if (++position[axis] < shape[axis]) break;
      source -= strides[axes[axis]] * shape[axis];
      position[axis] = 0;
    }
  }
  return result;
}

}  // namespace tercel
