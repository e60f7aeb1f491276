#pragma once

#include <array>
#include <utility>

#include "backends/cpu/conv/convolution.hpp"

namespace tercel::cpu {

using MakeConvolution = std::unique_ptr<Convolution>(const ConvProblem& problem, const ConvMethod& method,
                                                     const ConvWeights& weights, const Workshop& workshop);

MakeConvolution make_direct;
MakeConvolution make_winograd;
MakeConvolution make_depthwise;

/// Whether the direct algorithm can multiply the input where it lies, without copying it into a padded window.
/// Bytes are read a word at a time, and a last word must not reach past the image.
inline bool reads_in_place(const ConvProblem& problem, const ConvMethod& method) {
  return !problem.is_padded() && (!method.rounds() || problem.taps() == 1) &&
         (problem.channel_stride == 1 || problem.channels == 1) &&
         (!problem.bytes || problem.channels / problem.groups % 4 == 0);
}

/// The terms of a sum that one word of a panel serves.
inline int64_t terms_per_word(Arithmetic arithmetic, const Kernels& kernels) {
  return arithmetic == Arithmetic::Int8 ? kernels.bytes.per_word : has_16_bits(arithmetic) ? 2 : 1;
}

inline Multiply* product_kernel(Arithmetic arithmetic, const Kernels& kernels) {
  return std::array{kernels.multiply_float, kernels.multiply_int16, kernels.multiply_float16, kernels.bytes.multiply}
      .at(std::to_underlying(arithmetic));
}

/// The first output position of each Winograd tile along an axis. A dilated convolution is an undilated one on each of
/// `dilation` interleaved grids, so a tile's outputs lie `dilation` apart.
std::vector<int64_t> tile_starts(int64_t size, int64_t dilation, int64_t outputs);

}  // namespace tercel::cpu
