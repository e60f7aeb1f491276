#pragma once

// What each convolution kernel tells conv.cpp about itself.

#include <vector>

#include "backends/cuda/kernels/conv.hpp"

namespace tercel::cuda {

/// Packed weights are a matrix of output channels by terms of the sum, cut into tiles of `tile_channels` rows by
/// `row_terms` columns: [channel tile][term tile][row][term]. Terms run [chunk][tap][input channel of the chunk].
struct WeightLayout {
  int element_bytes = 4;  ///< Float32, float16 or int8.
  int tile_channels = 1;
  int row_terms = 1;
  int chunk = 1;
  int inputs = 0;  ///< Input channels per row: all of them, with zeros outside the row's group, or the group's.
  bool tensor_core = false;  ///< Tiles are swizzled, and their rows ordered as fragment_channel() says.

  [[nodiscard]] int term_tiles(int taps) const { return ceil_div(round_up(inputs, chunk) * taps, row_terms); }
};

struct ConvFamily {
  const char* name;
  void (*offer)(const Convolution& conv, bool half, const Capabilities& device, std::vector<RatedVariant>& variants);
  WeightLayout (*layout)(const Convolution& conv, const ConvVariant& variant);
  Launch (*launch)(const Convolution& conv, const ConvVariant& variant, const Capabilities& device);
};

extern const ConvFamily kDirectFamily;
extern const ConvFamily kDepthwiseFamily;
extern const ConvFamily kStemFamily;
extern const ConvFamily kMmaFamily;
extern const ConvFamily kWgmmaFamily;

/// Tensor cores treat groups as one matrix with zeros off its diagonal, which pays until that matrix is huge.
inline bool suits_tensor_cores(const Convolution& conv) {
  const int64_t dense_weights = int64_t{conv.channels} * conv.input.channels * conv.taps();
  return conv.groups == 1 || (conv.groups < conv.input.channels && dense_weights <= (1 << 24));
}

size_t packed_elements(const Convolution& conv, const WeightLayout& layout);
Launch pack_weights(const Convolution& conv, const WeightLayout& layout, const float* plain, void* packed,
                    uint8_t* overflow);

}  // namespace tercel::cuda
