#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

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

/// The conversions that a model's inputs and outputs often need.
enum class Conversion : uint8_t { HalfToFloat, FloatToHalf, ByteToFloat };
using Convert = void(Conversion conversion, const void* from, void* to, ptrdiff_t vectors);

/// As CopyMatrix, for bytes whose rows are contiguous.
[[gnu::always_inline]] inline void copy_bytes(Matrix<const uint8_t> from, Matrix<uint8_t> to, ptrdiff_t rows,
                                              ptrdiff_t columns) {
  if (from.row_stride == columns && to.row_stride == columns) columns *= rows, rows = 1;
  for (ptrdiff_t row = 0; row < rows; ++row)
    std::memcpy(to.data + row * to.row_stride, from.data + row * from.row_stride, columns);
}

}  // namespace tercel::cpu
