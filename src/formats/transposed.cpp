#include "formats/transposed.hpp"

#include "graph/strided.hpp"

namespace tercel {

Tensor transposed(const Tensor& tensor, const std::vector<int64_t>& axes) {
  const Strided source = Strided::row_major(tensor.shape());
  Strided layout;
  for (const int64_t axis : axes) {
    layout.shape.push_back(source.shape.at(axis));
    layout.strides.push_back(source.strides.at(axis));
  }
  return gather_elements(tensor, layout);
}

}  // namespace tercel
