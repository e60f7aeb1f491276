#pragma once

#include "backends/cpu/kernels/arithmetic.hpp"
#include "backends/cpu/kernels/depthwise.hpp"
#include "backends/cpu/kernels/epilogue.hpp"
#include "backends/cpu/kernels/movement.hpp"
#include "backends/cpu/kernels/product.hpp"
#include "backends/cpu/kernels/rounded.hpp"
#include "backends/cpu/kernels/sampling.hpp"
#include "backends/cpu/kernels/training.hpp"
#include "backends/cpu/kernels/winograd.hpp"

namespace tercel::cpu {

/// The kernels of one instruction set. They run on one thread, and know only pointers, sizes and strides.
struct Kernels {
  const char* name;
  int lanes;          ///< Floats in a vector.
  int panel_columns;  ///< The widest panel of a Product.
  int window_bytes;   ///< Of RowSamples.

  Multiply* multiply_float;
  Multiply* multiply_int16;    ///< Null where int16 is no faster than float.
  Multiply* multiply_float16;  ///< Null without float16 arithmetic. No set has both.
  RoundRows* round_rows;
  RoundWindow* round_window;
  ByteProduct bytes;
  Finish* finish;
  TransformInput* transform_input;
  TransformFilters* transform_filters;
  TransformOutput* transform_output;
  ConvolveRow* depthwise;
  ConvolveRow* depthwise_bytes;

  CopyMatrix* copy_matrix;
  Convert* convert;  ///< Null without instructions for float16.
  Combine* combine;
  FoldMatrix* fold_rows;
  FoldMatrix* fold_columns;
  SoftmaxRow* softmax_row;
  SoftmaxColumns* softmax_columns;
  NormaliseRow* normalise_row;

  Resample* resample;
  Resample* pick_bytes;  ///< Takes the maximum, whatever the row says.
  BlendPixels* blend_pixels;
  Correlate* correlate;
  SampleRows* sample_rows;
  MultiplyRounded* multiply_rounded;
  TrainingKernels training;
};

// Call one only on a processor that has the instruction set and, with `dot_products`, VNNI or SDOT.
namespace avx512 {
Kernels make_kernels(bool dot_products);
}
namespace avx2 {
Kernels make_kernels(bool dot_products);
}
namespace ssse3 {
Kernels make_kernels(bool dot_products);
}
namespace neon {
Kernels make_kernels(bool dot_products);
Kernels make_float16_kernels(bool dot_products);
}  // namespace neon

}  // namespace tercel::cpu
