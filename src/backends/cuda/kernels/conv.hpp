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
  const float* bias = nullptr;  ///< Zero-padded to bias_length().
  Activation before;
  Image residual;    ///< Absent where it has no channels.
  Activation after;  ///< None, Clamp or Leaky; None without a residual.
  /// Set by convolve() where the residual and one or two adjoining destinations are whole, aligned float16 runs in
  /// evenly spaced pixels. Such layers, nearly all, take a short path.
  bool plain = false;
  int destination_count = 1;
  Destination destinations[kMaxDestinations];
};

/// Tiles may overhang the last channel.
inline int bias_length(int channels) { return round_up(channels, kRun) + 128; }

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

size_t packed_weight_bytes(const Convolution& conv, const ConvVariant& variant);
/// Rearranges float32 weights [output][input of the group][row][column] as `variant` reads them.
Launch pack_weights(const Convolution& conv, const ConvVariant& variant, const float* plain, void* packed,
                    uint8_t* overflow);

}  // namespace tercel::cuda
