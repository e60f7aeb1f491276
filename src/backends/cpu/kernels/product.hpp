#pragma once

#include <cstddef>

#include "backends/cpu/kernels/epilogue.hpp"

namespace tercel::cpu {

/// Memory that will be needed soon. A kernel fetches it a little at a time, while the memory system is otherwise idle.
struct Ahead {
  const void* data = nullptr;
  ptrdiff_t bytes = 0;
};

/// output[r][c] = epilogue(bias[c] + sum over runs j and k < depth of left[row(r) + runs[j] + k] * panel[j][k][c])
///
/// The depth counts the panel's 32-bit words: a float, two int16 or float16, or four int8, whose products are added.
/// Offsets into `left` count its elements.
struct Product {
  const void* left = nullptr;
  ptrdiff_t left_pitch = 0;         ///< row(r) = r * left_pitch, unless...
  const int* row_starts = nullptr;  ///< ...these are given.
  const int* runs = nullptr;        ///< Null for a single run at 0. A convolution has one for each tap or row of taps.
  int run_count = 1;
  int depth = 0;
  int rows = 0;

  /// No wider than Kernels::panel_columns. Its rows, the bias and the column scales are padded to whole vectors.
  const void* panel = nullptr;
  int columns = 0;
  const float* bias = nullptr;  ///< May be null.

  /// A sum of narrower terms than floats is multiplied by the scale of its column and, for 16 bits, that of its row.
  const float* row_scales = nullptr;
  ptrdiff_t row_scales_pitch = 1;
  const float* column_scales = nullptr;

  Output output;
  bool output_is_cold = false;  ///< Whether it is worth prefetching.
  Ahead ahead[2];
};

using Multiply = void(const Product& product);

/// The product of bytes, less `centre`, and a panel whose words hold `per_word` weights.
struct ByteProduct {
  Multiply* multiply;
  int per_word;
  int centre;
};

/// The L2 norms to which rows and columns are scaled before rounding to int16. By Cauchy-Schwarz no sum can exceed
/// their product, so int32 cannot overflow; the margin covers the rounding. A row's norm also bounds its elements.
inline constexpr float kRowNorm = 32'000;
inline constexpr float kColumnNorm = 64'000;
/// The rounding error grows with the square root of the depth, so deeper products stay in float.
inline constexpr int kMostInt16Depth = 4096;

/// Float16 holds the same rows and columns in this unit, which keeps its sums below half of its limit.
inline constexpr float kFloat16Unit = 256;
/// The words whose products are summed in float16 before they go into a sum of float32.
inline constexpr int kFloat16Words = 8;

/// Rounds `count` rows, with each column multiplied by its gain, to 16 bits and gives each row's scale.
/// The gains and the rounded rows are padded with zeros to whole pairs of vectors.
struct Rounding {
  const float* rows = nullptr;
  ptrdiff_t pitch = 0;
  const int* row_starts = nullptr;  ///< If given, in place of the pitch.
  int count = 0;
  int columns = 0;
  const float* gains = nullptr;

  void* words = nullptr;
  ptrdiff_t words_pitch = 0;
  float* scales = nullptr;
};

using RoundRows = void(const Rounding& rounding);

/// Rounds a convolution's input window to 16 bits in place, with its columns multiplied by their gains, and returns
/// its one scale. Rows are whole pairs of vectors, and no sum has terms from more than `pairs_per_sum` of those.
using RoundWindow = float(float* window, ptrdiff_t rows, ptrdiff_t columns, const float* gains, int pairs_per_sum);

/// In int16, the error of that grows with the square root of a sum's terms, and with how unlike the window's pixels
/// are.
inline constexpr int kMostWindowTerms = 640;

}  // namespace tercel::cpu
