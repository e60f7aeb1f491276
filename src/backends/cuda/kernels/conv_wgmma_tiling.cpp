// The host's side of conv_wgmma.cu: tiles, stages, the grid, the tensor map and the cost model.

#include <algorithm>
#include <array>
#include <limits>
#include <optional>

#include "backends/cuda/driver.hpp"
#include "backends/cuda/kernels/conv_families.hpp"
#include "backends/cuda/kernels/conv_wgmma.hpp"
#include "base/fail.hpp"

namespace tercel::cuda {
namespace {

constexpr int kMaxBoxSide = 256;
constexpr int kMaxBoxStride = 8;
constexpr int kReservedSharedBytes = 1024;  // What the system takes for each block.

/// For four, three, two and one block on a multiprocessor. A lone block may leave room for the layers next to it.
constexpr std::array kSharedKib{56, 75, 113, 128, 168, 227};
constexpr int kMostBlocks = 4;

struct Geometry {
  WgmmaTiling tiling;
  int box_width;  ///< In input pixels, those that the stride skips included.
  int box_height;
  dim3 grid;
  int threads;
  int shared_bytes;
};

int halo(const Slide& axis, const ConvVariant& variant) { return variant.patch ? 2 * axis.dilation : 0; }

/// Finds the rectangle that needs the fewest tiles, and among those the smallest box.
bool choose_rectangle(const Convolution& conv, const ConvVariant& variant, Geometry& geometry) {
  const int halo_x = halo(conv.columns, variant);
  const int halo_y = halo(conv.rows, variant);
  const int widest = std::min({conv.width, variant.tile_pixels, kMaxBoxSide / conv.columns.stride - halo_x});
  const int tallest = std::min(conv.height, kMaxBoxSide / conv.rows.stride - halo_y);
  if (widest < 1 || tallest < 1) return false;

  std::pair best{std::numeric_limits<int>::max(), 0};
  for (int width = widest; width >= 1; --width) {
    const int pitch = width + halo_x;
    const int tiles_x = ceil_div(conv.width, width);
    const int tiles_y = ceil_div(conv.height, std::min(tallest, (variant.tile_pixels + halo_x) / pitch));
    const int height = ceil_div(conv.height, tiles_y);
    const std::pair cost{tiles_x * tiles_y, pitch * (height + halo_y)};
    if (cost >= best) continue;
    best = cost;
    geometry.tiling = {.tile_width = width,
                       .tile_height = height,
                       .pitch = Divisor(pitch),
                       .tiles_x = Divisor(tiles_x),
                       .tiles_y = Divisor(tiles_y),
                       .tiles = conv.input.batch * tiles_x * tiles_y,
                       .box_bytes = cost.second * variant.chunk * conv.input.element_bytes()};
    geometry.box_width = pitch * conv.columns.stride;
    geometry.box_height = (height + halo_y) * conv.rows.stride;
  }
  return true;
}

/// How many blocks of this size a multiprocessor's four register files hold.
int blocks_by_registers(const Convolution& conv, const ConvVariant& variant, int threads) {
  return 4 * (512 / wgmma_registers(variant.tile_channels, conv.input.bytes)) / (threads / 32);
}

int blocks_by_memory(int shared_bytes, const Capabilities& device) {
  return (device.shared_bytes + kReservedSharedBytes) / (shared_bytes + kReservedSharedBytes);
}

std::optional<Geometry> lay_out(const Convolution& conv, const ConvVariant& variant, const Capabilities& device) {
  Geometry geometry{};
  if (!choose_rectangle(conv, variant, geometry)) return {};
  WgmmaTiling& tiling = geometry.tiling;
  const int stage_taps = variant.patch ? conv.taps() : 1;
  const int row_bytes = tiling.row_bytes = variant.chunk * conv.input.element_bytes();
  tiling.chunk = variant.chunk;
  tiling.patch = variant.patch;
  tiling.window_width = Divisor(variant.patch ? 1 : conv.columns.size);
  tiling.window_height = Divisor(variant.patch ? 1 : conv.rows.size);
  tiling.steps = ceil_div(conv.input.channels, variant.chunk) * conv.taps() / stage_taps;
  tiling.split = Divisor(variant.split);
  tiling.input_stage_bytes = round_up(tiling.box_bytes, 1024);
  tiling.weight_stage_bytes = stage_taps * variant.tile_channels * row_bytes;
  geometry.threads = variant.tile_pixels / kWarpgroupPixels * 128 + 32;
  if (variant.split > tiling.steps) return {};

  const int channel_tiles = ceil_div(conv.channels, variant.tile_channels);
  const int budget = variant.shared_kib * 1024;
  const int occupancy =
      std::min(blocks_by_memory(budget, device), blocks_by_registers(conv, variant, geometry.threads));
  const int slots = device.multiprocessors * occupancy;
  const int tiles_per_block = ceil_div(tiling.tiles, std::max(1, slots / (channel_tiles * variant.split)));
  if (channel_tiles > 65535 || (variant.split > 1 && tiles_per_block > 1)) return {};
  geometry.grid = dim3(variant.split, channel_tiles, ceil_div(tiling.tiles, tiles_per_block));

  const int room = budget - kBarrierBytes;
  const int steps = ceil_div(tiling.steps, variant.split);
  const int stage_bytes = tiling.input_stage_bytes + tiling.weight_stage_bytes;
  tiling.resident = steps <= kMaxStages && steps * stage_bytes <= room;
  const int fitting =
      tiling.resident ? (room - steps * tiling.weight_stage_bytes) / tiling.input_stage_bytes : room / stage_bytes;
  tiling.stages = std::min({fitting, kMaxStages, steps * tiles_per_block});
  tiling.resident = tiling.resident || steps <= tiling.stages;
  if (tiling.stages < std::min(2, steps)) return {};

  // Rows that are thrown away may be read from beyond the last box, but not from beyond the block's memory.
  const int rows_read =
      variant.tile_pixels + halo(conv.rows, variant) * tiling.pitch.value() + halo(conv.columns, variant);
  const int fragments = variant.tile_pixels / 16 * variant.tile_channels / 32;
  const int ring_bytes =
      tiling.stages * tiling.input_stage_bytes + (tiling.resident ? steps : tiling.stages) * tiling.weight_stage_bytes;
  const int inbox_bytes = ceil_div(fragments, variant.split) * (variant.split - 1) * 16 * 32 * 4;
  geometry.shared_bytes =
      kBarrierBytes +
      std::max({ring_bytes, inbox_bytes, (tiling.stages - 1) * tiling.input_stage_bytes + rows_read * row_bytes});
  if (geometry.shared_bytes > budget || occupancy == 0) return {};

  // Blocks that start early go wherever the layer before has left room, and would pile up there while other
  // multiprocessors stay idle. Asking for more memory than they need keeps them apart.
  if (occupancy < std::min(kMostBlocks, blocks_by_registers(conv, variant, geometry.threads))) {
    geometry.shared_bytes = std::max(geometry.shared_bytes, round_up(device.shared_bytes / (occupancy + 1), 1024));
  }
  return geometry;
}

/// The busiest multiprocessor's time: its products, its loads and its epilogues, counted in clock cycles.
float estimate(const Convolution& conv, const ConvVariant& variant, const Geometry& geometry,
               const Capabilities& device) {
  constexpr float kCyclesPerMicrosecond = 1800;
  constexpr float kLaunch = 3600;
  constexpr float kLoadLatency = 1100;
  constexpr float kStep = 120;
  constexpr float kTile = 400;
  constexpr float kExchange = 800;
  constexpr float kExchangedBytesPerCycle = 25;
  constexpr float kLateStart = 1400;
  constexpr float kBytesPerCycle = 50;
  constexpr float kCardBytesPerCycle = 4000;

  const WgmmaTiling& tiling = geometry.tiling;
  const int blocks = geometry.grid.x * geometry.grid.y * geometry.grid.z;
  // Large clusters leave over some multiprocessors of each group.
  const int usable = variant.split > 2 ? device.multiprocessors * 10 / 11 : device.multiprocessors;
  const int even_share = ceil_div(blocks, usable);
  const int room =
      std::min(blocks_by_memory(geometry.shared_bytes, device), blocks_by_registers(conv, variant, geometry.threads));
  const float neighbours = even_share + (room > even_share && 2 * blocks > usable ? 0.6F : 0);
  const float turns = ceil_div(tiling.tiles, geometry.grid.z);
  const float steps = ceil_div(tiling.steps, variant.split) * turns;

  // A product of 64 x n x 16 takes n / 2 cycles, unless reading its operands at 128 bytes a cycle takes longer.
  const float products = steps * tiling.weight_stage_bytes / (variant.tile_channels * 32) * variant.tile_pixels / 64;
  const float multiplying = neighbours * products * std::max(variant.tile_channels / 2, 16 + variant.tile_channels / 4);
  const float weights = tiling.resident ? 0 : (steps - tiling.stages) * tiling.weight_stage_bytes;
  const float rows = steps * tiling.box_bytes / tiling.row_bytes;
  const float bytes = weights + rows * std::max(tiling.row_bytes, 64);
  const float loading = std::max(bytes * neighbours / kBytesPerCycle, bytes * blocks / kCardBytesPerCycle);
  const float waiting = steps * kStep + (steps - tiling.stages) * kLoadLatency / tiling.stages;
  const float filling = std::min(loading, multiplying) / steps;
  const float summing = std::max({multiplying, loading, waiting}) + filling;

  // A lone warpgroup has nothing to issue while it waits. With more, one's epilogue also hides behind another's sum.
  const float warpgroups = neighbours * variant.tile_pixels / kWarpgroupPixels;
  const float results = variant.tile_pixels * variant.tile_channels;
  const float cycles_per_result = conv.epilogue.before.kind > Activation::Kind::Leaky ? 0.13F : 0.07F;
  const float finishing =
      turns * (kTile + cycles_per_result * neighbours * results / variant.split * (1 + 1 / warpgroups));
  const float hidden =
      std::min(summing, finishing) * (1 - 1 / turns) * (1 - 1 / warpgroups) * (neighbours > 1 ? 1 : 0.5F);
  const float sent = neighbours * results * sizeof(float) * (variant.split - 1) / variant.split;
  const float exchanging = variant.split > 1 ? kExchange + sent / kExchangedBytesPerCycle : 0;

  // A layer that takes most of a multiprocessor cannot start beside the one before it.
  const bool crowds =
      even_share * geometry.shared_bytes > 0.75F * device.shared_bytes ||
      even_share * geometry.threads * wgmma_registers(variant.tile_channels, conv.input.bytes) > 0.7F * 65536;
  return (kLaunch + (crowds ? kLateStart : 0) + summing + exchanging + finishing - hidden) / kCyclesPerMicrosecond;
}

bool applies(const Convolution& conv, const Capabilities& device) {
  return device.wgmma && conv.input.element_bytes() < 4 && conv.input.aligned && suits_tensor_cores(conv) &&
         std::min({conv.input.pixel_stride, conv.input.row_stride, conv.input.batch_stride}) > 0 &&
         std::max(conv.rows.stride, conv.columns.stride) <= kMaxBoxStride;
}

void offer(const Convolution& conv, bool /*half*/, const Capabilities& device, std::vector<RatedVariant>& variants) {
  if (!applies(conv, device)) return;
  const int least_chunk = 32 / conv.input.element_bytes();
  const auto takes_patch = [](const Slide& axis) { return axis.size == 3 && axis.stride == 1; };
  const auto offer_schedules = [&](ConvVariant variant) {
    for (const int split : {1, 2, 3, 4, 6, 8}) {
      variant.split = split;
      std::optional<Geometry> last;
      for (const int kib : kSharedKib) {
        variant.shared_kib = kib;
        const std::optional<Geometry> geometry = lay_out(conv, variant, device);
        if (!geometry || (last && last->shared_bytes == geometry->shared_bytes && last->grid.z == geometry->grid.z)) {
          continue;
        }
        variants.push_back({variant, estimate(conv, variant, *geometry, device)});
        last = geometry;
      }
    }
  };
  for (int pixels = kWarpgroupPixels; pixels <= kMaxWarpgroups * kWarpgroupPixels; pixels += kWarpgroupPixels) {
    if (pixels - kWarpgroupPixels >= 2 * conv.height * conv.width) break;
    for (int channels = 32; channels <= std::min(128, round_up(conv.channels, 32)); channels += 32) {
      for (int chunk = least_chunk;
           chunk <= 4 * least_chunk && (chunk == least_chunk || chunk / 2 < conv.input.channels); chunk *= 2) {
        const ConvVariant variant{ConvVariant::Kernel::Wgmma, pixels, channels, chunk};
        // Without a patch, a stage of few channels is too little work for its barriers.
        if (chunk == 4 * least_chunk || conv.input.channels <= 3 * chunk) offer_schedules(variant);
        if (takes_patch(conv.rows) && takes_patch(conv.columns)) {
          offer_schedules({ConvVariant::Kernel::Wgmma, pixels, channels, chunk, true});
        }
      }
    }
  }
}

WeightLayout layout(const Convolution& conv, const ConvVariant& variant) {
  return {conv.input.element_bytes(), variant.tile_channels, variant.chunk, variant.chunk, conv.input.channels, true};
}

CUtensorMap map_input(const Convolution& conv, const Geometry& geometry) {
  const Image& input = conv.input;
  const int chunk = geometry.tiling.chunk;
  const int64_t bytes = input.element_bytes();
  const auto wide = [](auto... values) { return std::array{static_cast<cuuint64_t>(values)...}; };
  const auto narrow = [](auto... values) { return std::array{static_cast<cuuint32_t>(values)...}; };
  const auto sizes = wide(input.channels, input.width, input.height, input.batch);
  const auto strides = wide(bytes * input.pixel_stride, bytes * input.row_stride, bytes * input.batch_stride);
  const auto box = narrow(chunk, geometry.box_width, geometry.box_height, 1);
  const auto steps = narrow(1, conv.columns.stride, conv.rows.stride, 1);
  const CUtensorMapSwizzle swizzle = chunk * bytes == 128  ? CU_TENSOR_MAP_SWIZZLE_128B
                                     : chunk * bytes == 64 ? CU_TENSOR_MAP_SWIZZLE_64B
                                                           : CU_TENSOR_MAP_SWIZZLE_32B;
  static const auto encode =
      reinterpret_cast<decltype(&cuTensorMapEncodeTiled)>(driver_function("cuTensorMapEncodeTiled"));
  CUtensorMap map;
  const CUresult result =
      encode(&map, input.bytes ? CU_TENSOR_MAP_DATA_TYPE_UINT8 : CU_TENSOR_MAP_DATA_TYPE_FLOAT16, sizes.size(),
             input.data, sizes.data(), strides.data(), box.data(), steps.data(), CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle,
             CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  require(result == CUDA_SUCCESS, "the GPU's driver refused a tensor map (error {})", static_cast<int>(result));
  return map;
}

Launch launch(const Convolution& conv, const ConvVariant& variant, const Capabilities& device) {
  const Geometry geometry = lay_out(conv, variant, device).value();
  Launch result = make_launch(wgmma_kernel(variant.tile_channels, conv.input.bytes),
                              {map_input(conv, geometry), geometry.tiling, conv}, geometry.grid, dim3(geometry.threads),
                              geometry.shared_bytes);
  result.cluster = variant.split;
  return result;
}

}  // namespace

const ConvFamily kWgmmaFamily{"wgmma", offer, layout, launch};

}  // namespace tercel::cuda
