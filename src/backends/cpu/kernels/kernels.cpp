#include "backends/cpu/kernels/kernels.hpp"

#include "backends/cpu/kernels/sink.hpp"

namespace tercel::cpu::TERCEL_ISA {

Multiply multiply_float;
Multiply* multiply_int16(bool fused);
ByteProduct multiply_bytes(bool fused);
ConvolveRow* depthwise_bytes(bool fused);
RoundRows round_rows;
RoundWindow round_window;
TransformInput transform_input;
TransformFilters transform_filters;
TransformOutput transform_output;
ConvolveRow depthwise;
CopyMatrix copy_matrix;
Convert convert;
Combine combine;
FoldMatrix fold_rows, fold_columns;
SoftmaxRow softmax_row;
SoftmaxColumns softmax_columns;
NormaliseRow normalise_row;
Resample resample, pick_bytes;
BlendPixels blend_pixels;
Correlate correlate;
SampleRows sample_rows;
MultiplyRounded multiply_rounded;
TrainingKernels training_kernels();

Kernels make_kernels(bool dot_products) {
  return {
      .name = HWY_STR(TERCEL_ISA),
      .lanes = kLanes,
      .panel_columns = kPanelColumns,
      .window_bytes = (HWY_TARGET == HWY_AVX3 ? 8 : 4) * kLanes,
      .multiply_float = multiply_float,
#ifdef __AVX2__
      .multiply_int16 = multiply_int16(dot_products),
      .round_rows = round_rows,
      .round_window = round_window,
#endif
      .bytes = multiply_bytes(dot_products),
      .finish = finish,
      .transform_input = transform_input,
      .transform_filters = transform_filters,
      .transform_output = transform_output,
      .depthwise = depthwise,
      .depthwise_bytes = depthwise_bytes(dot_products),
      .copy_matrix = copy_matrix,
      .convert = HWY_TARGET != HWY_SSSE3 ? convert : nullptr,
      .combine = combine,
      .fold_rows = fold_rows,
      .fold_columns = fold_columns,
      .softmax_row = softmax_row,
      .softmax_columns = softmax_columns,
      .normalise_row = normalise_row,
      .resample = resample,
      .pick_bytes = pick_bytes,
      .blend_pixels = blend_pixels,
      .correlate = correlate,
      .sample_rows = sample_rows,
      .multiply_rounded = multiply_rounded,
      .training = training_kernels(),
  };
}

}  // namespace tercel::cpu::TERCEL_ISA
