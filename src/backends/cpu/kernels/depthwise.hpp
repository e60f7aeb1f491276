#pragma once

#include <cstddef>

#include "backends/cpu/kernels/epilogue.hpp"

namespace tercel::cpu {

/// One output row of a convolution in which each channel has its own filter.
///
/// On bytes, the weights are int32, padding reads as `zeros`, and the output is scales * sum + bias.
struct DepthwiseRow {
  const void* input = nullptr;  ///< The first row under the filter that is not padding.
  ptrdiff_t row_step = 0;       ///< From one row under the filter to the next.
  int tap_rows = 0;             ///< How many of them are not padding.
  ptrdiff_t pitch = 0;
  int input_width = 0;
  int channels = 0;

  const void* weights = nullptr;  ///< [vector of channels][tap row][tap][lane], from the row that matches `input`.
  ptrdiff_t weights_step = 0;     ///< From one vector of channels to the next.
  const float* bias = nullptr;    ///< Padded to whole vectors.
  const float* scales = nullptr;
  const int* zeros = nullptr;
  int taps = 0;
  int stride = 1;
  int dilation = 1;
  int padding = 0;  ///< On the left.

  Output output;
  int output_width = 0;
};

using ConvolveRow = void(const DepthwiseRow& row);

}  // namespace tercel::cpu
