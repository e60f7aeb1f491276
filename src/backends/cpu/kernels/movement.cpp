#include "backends/cpu/kernels/movement.hpp"

#include "backends/cpu/kernels/simd.hpp"

namespace tercel::cpu::TERCEL_ISA {
namespace {

using Source = Matrix<const float>;
using Target = Matrix<float>;

/// Three planes to packed pixels: what every colour image goes through.
void interleave_three(Source from, float* to, ptrdiff_t rows) {
  ptrdiff_t row = 0;
  const auto plane = [&](int column) { return from.data + column * from.column_stride + row; };
  for (; row + kLanes <= rows; row += kLanes) {
    hn::StoreInterleaved3(load(plane(0)), load(plane(1)), load(plane(2)), kFloats, to + 3 * row);
  }
  for (; row < rows; ++row) {
    for (int column = 0; column < 3; ++column) std::memcpy(to + 3 * row + column, plane(column), sizeof(float));
  }
}

void copy_transposed(Source from, Target to, ptrdiff_t rows, ptrdiff_t columns) {
  for (ptrdiff_t column = 0; column < columns; column += kLanes) {
    const Part across(columns - column);
    for (ptrdiff_t row = 0; row < rows; row += kLanes) {
      const Part down(rows - row);
      const float* const source = from.data + column * from.column_stride + row;
      float* const target = to.data + row * to.row_stride + column;
      Floats square[kLanes];
      TERCEL_UNROLL for (int i = 0; i < kLanes; ++i) {
        square[i] = i < columns - column ? down.load(source + i * from.column_stride) : zeros();
      }
      transpose(square);
      TERCEL_UNROLL for (int i = 0; i < kLanes; ++i) {
        if (i < rows - row) across.store(square[i], target + i * to.row_stride);
      }
    }
  }
}

/// Fills each target row with `read(source row, column, access)`.
template <typename Read>
HWY_INLINE void copy_rows(Source from, Target to, ptrdiff_t rows, ptrdiff_t columns, const Read& read) {
  for (ptrdiff_t row = 0; row < rows; ++row) {
    for_each_vector(columns, [&](ptrdiff_t column, const auto& access) {
      access.store(read(from.data + row * from.row_stride, column, access), to.data + row * to.row_stride + column);
    });
  }
}

}  // namespace

HWY_FLATTEN void convert(Conversion conversion, const void* from, void* to, ptrdiff_t vectors) {
  for (ptrdiff_t i = 0; i < vectors * kLanes; i += kLanes) {
    if (conversion == Conversion::ByteToFloat) {
      store(hn::ConvertTo(kFloats, Whole::load(static_cast<const uint8_t*>(from) + i)), static_cast<float*>(to) + i);
      continue;
    }
    const hn::Rebind<hwy::float16_t, FloatTag> halves;
    if (conversion == Conversion::HalfToFloat) {
      store(hn::PromoteTo(kFloats, hn::LoadU(halves, static_cast<const hwy::float16_t*>(from) + i)),
            static_cast<float*>(to) + i);
    } else {
      hn::StoreU(hn::DemoteTo(halves, load(static_cast<const float*>(from) + i)), halves,
                 static_cast<hwy::float16_t*>(to) + i);
    }
  }
}

HWY_FLATTEN void copy_matrix(Source from, Target to, ptrdiff_t rows, ptrdiff_t columns) {
  if (to.column_stride == 1 && from.column_stride == 1) {
    const bool packed = from.row_stride == columns && to.row_stride == columns;
    copy_rows(from, to, packed ? 1 : rows, packed ? rows * columns : columns,
              [](const float* row, ptrdiff_t column, const auto& access) { return access.load(row + column); });
  } else if (to.column_stride == 1 && from.column_stride == 0) {
    copy_rows(from, to, rows, columns, [](const float* row, ptrdiff_t, const auto&) { return splat(*row); });
  } else if (to.column_stride == 1 && from.row_stride == 1 && columns == 3 && to.row_stride == 3) {
    interleave_three(from, to.data, rows);
  } else if (to.column_stride == 1 && from.row_stride == 1) {
    copy_transposed(from, to, rows, columns);
  } else {
    for (ptrdiff_t row = 0; row < rows; ++row) {
      for (ptrdiff_t column = 0; column < columns; ++column) {
        std::memcpy(to.data + row * to.row_stride + column * to.column_stride,
                    from.data + row * from.row_stride + column * from.column_stride, sizeof(float));
      }
    }
  }
}

}  // namespace tercel::cpu::TERCEL_ISA
