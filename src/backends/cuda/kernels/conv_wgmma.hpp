#pragma once

// What conv_wgmma_tiling.cpp works out for the kernel in conv_wgmma.cu.

#include <cuda.h>

#include "backends/cuda/kernels/conv.hpp"

namespace tercel::cuda {

inline constexpr int kWarpgroupPixels = 64;
inline constexpr int kMaxWarpgroups = 4;
inline constexpr int kMaxStages = 16;
/// Shared memory holds the barriers, then the stages of inputs, then those of weights.
inline constexpr int kBarrierBytes = 1024;

/// A tile is a rectangle of output pixels. Row r of its product is pixel (r / pitch, r % pitch) of the rectangle.
/// With `patch`, the pitch includes the halo's columns, so each tap is the same patch read from a later row on; the
/// products of the halo's own columns are thrown away.
struct WgmmaTiling {
  int tile_width;
  int tile_height;
  Divisor pitch;
  Divisor tiles_x;
  Divisor tiles_y;
  int tiles;

  int chunk;
  int row_bytes;  ///< Of a chunk.
  bool patch;
  Divisor window_width;  ///< The taps that take a step each: 1 x 1 with `patch`.
  Divisor window_height;
  int steps;  ///< Of a tile's whole sum.
  Divisor split;

  int stages;
  bool resident;  ///< A block's weights all fit, so it loads them once for all its tiles.
  int box_bytes;
  int input_stage_bytes;
  int weight_stage_bytes;
};

struct WgmmaArguments {
  CUtensorMap input;
  WgmmaTiling tiling;
  Convolution conv;
};

using WgmmaKernel = void (*)(WgmmaArguments);

/// The grid is (split, channel tiles, blocks that share the pixel tiles); a block is its warpgroups and one more warp.
WgmmaKernel wgmma_kernel(int tile_channels, bool bytes);

/// The most registers that a thread of that kernel may use.
constexpr int wgmma_registers(int tile_channels, bool bytes) {
  if (tile_channels <= 64) return tile_channels <= 32 ? 56 : bytes ? 80 : 72;
  return tile_channels > 96 && bytes ? 128 : 96;
}

}  // namespace tercel::cuda
