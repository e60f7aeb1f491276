#pragma once

// Convolution as a matrix product: a row per output pixel, a column per output channel, and a sum over the window's
// taps and the input channels.

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "backends/cuda/kernels/activation.hpp"
#include "backends/cuda/kernels/image.hpp"
#include "backends/cuda/kernels/launch.hpp"

namespace tercel::cuda {

/// Where some of a convolution's channels go.
struct Destination {
  Image image;
  int first_channel = 0;  ///< A multiple of kRun.
  int repeat = 1;         ///< Each pixel fills a square of this side, which is nearest-neighbour upsampling.
};

inline constexpr int kMaxDestinations = 4;

/// destinations = after(before(sum + bias) + residual)
struct Epilogue {
  const float* bias = nullptr;  ///< Zero-padded to bias_length(), as are the other tables.
  Activation before;
  Image residual;    ///< Absent where it has no channels.
  Activation after;  ///< None, Clamp or Leaky; None without a residual.
  /// Set by convolve() where the residual and one or two adjoining destinations are whole, aligned runs in
  /// evenly spaced pixels: of bytes if the input is, and else of float16. Such layers, nearly all, take a short path.
  bool plain = false;
  int destination_count = 1;
  Destination destinations[kMaxDestinations];

  const float* steps = nullptr;  ///< For an input of bytes: what the sum is multiplied by before the bias is added.
  Affine residual_reals;         ///< For a residual of bytes.
  Affine output_levels;          ///< For destinations of bytes; see AffineRun::levels().
};

/// Tiles may overhang the last channel.
inline int bias_length(int channels) { return round_up(channels, kRun) + 128; }

/// Sorts an axis's output positions by which taps lie in the padding: those from `first` up to `end` are alike, and
/// each of the others is a class of its own.
struct Interior {
  int first = 0;
  int end = 0;

  [[nodiscard]] TERCEL_HOST_DEVICE int class_of(int position) const {
    return position < first ? position : position < end ? first : position - end + first + 1;
  }
};

/// Tensor cores multiply bytes as they are, with zeros for padding. So a sum starts at minus the sum, over its taps
/// inside the image, of weight * zero point.
struct ByteOffsets {
  const int32_t* table = nullptr;  ///< [class of the row][class of the column][channel]
  Interior rows;
  Interior columns;
  int row_stride = 0;
  int column_stride = 0;
};

struct Convolution {
  Image input;
  Slide rows;
  Slide columns;
  int groups = 1;
  int height = 0;  ///< Of the result.
  int width = 0;
  int channels = 0;
  const void* weights = nullptr;  ///< As pack_weights() leaves them.
  Epilogue epilogue;
  // For an input of bytes, whose weights are whole numbers.
  const float* input_zeros = nullptr;
  ByteOffsets offsets;

  [[nodiscard]] TERCEL_HOST_DEVICE int taps() const { return rows.size * columns.size; }
};

/// A kernel and its tiling.
struct ConvVariant {
  enum class Kernel : uint8_t { Direct, Depthwise, Stem, Mma, Wgmma };
  Kernel kernel = Kernel::Direct;
  int tile_pixels = 0;
  int tile_channels = 0;
  // Wgmma alone has these.
  int chunk = 0;       ///< Input channels in a stage of the pipeline.
  bool patch = false;  ///< A stage holds a tile with its halo and serves all nine taps.
  int split = 1;       ///< Blocks that share one tile's sum.
  int shared_kib = 0;  ///< The shared memory that a block may take, which also says how many fit a multiprocessor.
};

/// Such as "wgmma 128x64 k32 patch split2 128K".
std::string to_string(const ConvVariant& variant);

struct RatedVariant {
  ConvVariant variant;
  float microseconds = 0;  ///< By the cost model, which only has to order the variants.
};

/// Every variant that can compute `conv`, the cheapest first. This one list feeds dispatch, tests and tuning.
/// `half` allows float16 arithmetic. Of the pointers in `conv`, only the alignment matters.
std::vector<RatedVariant> conv_variants(const Convolution& conv, bool half, const Capabilities& device);

/// Whether the stem kernel, which takes an input of any layout and type, has room for an ungrouped layer.
bool suits_stem(int64_t inputs, const Slide& rows, const Slide& columns);

Launch convolve(const Convolution& conv, const ConvVariant& variant, const Capabilities& device);

/// Lays out `conv.offsets` and returns its table, from plain weights and the input's zero points.
std::vector<int32_t> tabulate_offsets(Convolution& conv, const float* weights, const float* zeros);

size_t packed_weight_bytes(const Convolution& conv, const ConvVariant& variant);
/// Rearranges float32 weights [output][input of the group][row][column] as `variant` reads them.
Launch pack_weights(const Convolution& conv, const ConvVariant& variant, const float* plain, void* packed,
                    uint8_t* overflow);

}  // namespace tercel::cuda
