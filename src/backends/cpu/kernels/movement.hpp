#pragma once

#include <cstddef>

namespace tercel::cpu {

/// A matrix of floats, or of any 32-bit elements where they are only moved. Strides count elements.
template <typename Element>
struct Matrix {
  Element* data = nullptr;
  ptrdiff_t row_stride = 0;
  ptrdiff_t column_stride = 1;
};

/// Copies with any strides; quickly where the source's rows or columns, and the target's rows, are contiguous.
using CopyMatrix = void(Matrix<const float> from, Matrix<float> to, ptrdiff_t rows, ptrdiff_t columns);

}  // namespace tercel::cpu
