#pragma once

// Kernels from images to images, other than convolutions.

#include <cstdint>

#include "backends/cuda/kernels/activation.hpp"
#include "backends/cuda/kernels/image.hpp"
#include "backends/cuda/kernels/launch.hpp"

namespace tercel::cuda {

struct Pooling {
  Image input;
  Image output;
  Slide rows;
  Slide columns;
  /// For an average, the taps that count in each output row and in each output column. Null for a maximum.
  const int* row_taps = nullptr;
  const int* column_taps = nullptr;
};

Launch pool(const Pooling& pooling);

/// Floats to bytes, as AffineRun::levels() has it, or bytes to floats.
struct Conversion {
  Image input;
  Image output;
  Affine function;
};

Launch convert(const Conversion& conversion);

/// output[i] = sum over t of weights[i * count + t] * input[sources[i * count + t]]
struct AxisTaps {
  int count = 1;
  const int32_t* sources = nullptr;
  const float* weights = nullptr;
};

struct Resampling {
  Image input;
  Image output;
  AxisTaps rows;
  AxisTaps columns;
};

Launch resample(const Resampling& resampling);

/// Output pixel (x, y) samples the input at scale * points(x, y) + shift, plus (x, y) itself if `relative`.
struct Sampling {
  Image input;
  Image points;  ///< Two channels: x, then y.
  Image output;
  float2 scale = {1, 1};
  float2 shift = {0, 0};
  bool relative = false;
  bool nearest = false;  ///< Otherwise bilinear.
  bool border = false;   ///< Outside the input lies its border; otherwise zeros.
};

Launch sample(const Sampling& sampling);

/// See CostVolume.
struct Correlation {
  Image first;
  Image second;
  Image output;
  int radius = 0;
  Activation activation;
};

Launch correlate(const Correlation& correlation, const Capabilities& device);

}  // namespace tercel::cuda
