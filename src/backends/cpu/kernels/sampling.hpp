#pragma once

#include <cstddef>
#include <cstdint>

namespace tercel::cpu {

/// Where each output position along one axis reads: taps starts[i] to starts[i + 1], each a source and a weight.
struct AxisTaps {
  const int* starts = nullptr;
  const int* sources = nullptr;
  const float* weights = nullptr;
};

/// One output row of a pool or a resize: each pixel is the weighted sum, or the maximum, over the taps of its row and
/// its column.
struct ResampledRow {
  const void* image = nullptr;
  ptrdiff_t row_stride = 0;
  ptrdiff_t pitch = 0;
  int channels = 0;
  AxisTaps rows;
  AxisTaps columns;
  bool maximum = false;

  int row = 0;
  void* output = nullptr;
  ptrdiff_t output_pitch = 0;
  int output_width = 0;
};

using Resample = void(const ResampledRow& row);

/// to = the sum of four pixels, each times its weight. A null pixel is zero.
using BlendPixels = void(const float* const (&pixels)[4], const float (&weights)[4], int channels, float* to);

/// to[i] = the mean over the channels of pixel * others[offsets[i]]; an offset below zero stands for padding.
/// The offsets are padded to whole vectors.
using Correlate = void(const float* pixel, const float* others, const int* offsets, int count, int channels, float* to);

/// Where a row of the tensor samples a frame. Element i is level * scales[i] + offsets[i], with the level that
/// LinearTap gives between the bytes firsts[i] and seconds[i] of two rows. The tables are padded to whole vectors.
struct RowSamples {
  int count = 0;
  int row_bytes = 0;  ///< At least those of a window.
  const int* firsts = nullptr;
  const int* seconds = nullptr;
  const int* weights = nullptr;
  const float* scales = nullptr;
  const float* offsets = nullptr;
  /// For each vector of elements, where a window of the row's bytes starts that holds all their sources; or null.
  const int* windows = nullptr;
};

using SampleRows = void(const RowSamples& samples, const uint8_t* upper, const uint8_t* lower, int lower_weight,
                        float* to);

}  // namespace tercel::cpu
