#pragma once

#include <cstddef>

#include "backends/cpu/kernels/epilogue.hpp"

namespace tercel::cpu {

/// A square of input pixels, to be replaced by B d B^T. Pixels outside the given rows and columns are padding.
struct InputTile {
  const void* image = nullptr;
  const float* zeros = nullptr;  ///< If given, the image holds bytes, from which these are taken.
  ptrdiff_t corner = 0;          ///< From `image` to the tile's first pixel, which may be padding.
  ptrdiff_t row_step = 0;
  ptrdiff_t column_step = 0;
  int first_row = 0;
  int end_row = 0;
  int first_column = 0;
  int end_column = 0;
  int channels = 0;
  ptrdiff_t ahead = 0;  ///< From each pixel to one that is worth prefetching.

  float* transformed = nullptr;  ///< [position][channel], padded with zeros to whole vectors.
  ptrdiff_t position_step = 0;
};

/// A square of products m, to be replaced by A^T m A + bias, for one panel of channels.
struct OutputTile {
  const float* products = nullptr;  ///< [position][channel]
  ptrdiff_t position_step = 0;
  const float* bias = nullptr;
  int channels = 0;

  int rows = 0;  ///< Those that lie inside the image.
  int columns = 0;
  Output output;           ///< Its rows are the pixels of the tile's first row.
  ptrdiff_t row_step = 0;  ///< The bytes from there to the next row of the tile.
  ptrdiff_t residual_row_step = 0;
};

/// The filters g of one input channel, to be replaced by G g G^T.
struct Filters {
  const float* taps = nullptr;  ///< [tap][width]
  int width = 0;                ///< Whole vectors.
  float* matrices = nullptr;    ///< [matrix][width]
  ptrdiff_t matrix_step = 0;
};

/// `form` is an index into kWinogradForms.
using TransformInput = void(int form, const InputTile& tile);
using TransformFilters = void(int form, const Filters& filters);
using TransformOutput = void(int form, const OutputTile& tile);

}  // namespace tercel::cpu
