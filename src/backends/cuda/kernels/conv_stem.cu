// A network's first convolution, of up to four input channels, in float16 on tensor cores. It reads its input in any
// layout and type, so the input needs no converting pass.

#include "backends/cuda/kernels/conv_families.hpp"
#include "backends/cuda/kernels/fragment.cuh"

namespace tercel::cuda {
namespace {

constexpr int kInputs = 4;
constexpr int kStepTaps = 4;  // One product sums 16 terms.
constexpr int kRowBytes = kStepTaps * kInputs * 2;
constexpr int kTileWidth = 32;
constexpr int kWarps = 4;
constexpr int kMaxSharedBytes = 48 * 1024;

struct StemArguments {
  Convolution conv;
  int tile_height;
  int patch_size;
  Divisor patch_width;
  Divisor window_width;
  Divisor tiles_x;
  Divisor tiles_y;
};

/// A block stages the input under its tile as [row][column][4] halves. Each warp then takes rows of the tile in turn.
/// The order of a sum's terms is free, so lane l supplies tap l % 4 of a step, with its four channels in one load.
template <typename Element>
__global__ void __launch_bounds__(32 * kWarps, 6) stem(const __grid_constant__ StemArguments a) {
#if __CUDA_ARCH__ >= 800
  extern __shared__ uint2 patch[];
  const Convolution& conv = a.conv;
  const Image& input = conv.input;
  int image = blockIdx.x;
  const int left = a.tiles_x.peel(image) * kTileWidth;
  const int top = a.tiles_y.peel(image) * a.tile_height;
  const Pixel corner = tap_source(conv.rows, conv.columns, {image, top, left}, 0, 0);
  const int channel = blockIdx.y * kFragmentChannels + lane_channel();
  const int steps = ceil_div(conv.taps(), kStepTaps);
  constexpr bool kBytes = sizeof(Element) == 1;
  const Run bias = first_sums(conv.epilogue, channel, kBytes);
  const Run zeros = kBytes ? load_floats(conv.input_zeros) : Run{};

  constexpr int kStepWords = kFragmentChannels * kRowBytes / sizeof(uint2);
  uint2* weights = patch + a.patch_size;
#pragma unroll 8
  for (int i = threadIdx.x; i < steps * kStepWords; i += 32 * kWarps) {
    weights[i] = static_cast<const uint2*>(conv.weights)[blockIdx.y * steps * kStepWords + i];
  }
  await_predecessors(a);

  constexpr int kInFlight = 4;
  bool overflowed = false;
  for (int first = threadIdx.x; first < a.patch_size; first += kInFlight * 32 * kWarps) {
    Element values[kInFlight][kInputs];
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) {
      int y = first + i * 32 * kWarps;
      const bool in_patch = y < a.patch_size;
      const int x = a.patch_width.peel(y);
      const Pixel source{image, corner.y + y, corner.x + x};
      const Element* pixel = static_cast<const Element*>(input.data) + offset_of(input, source, 0);
      const int channels = in_patch && contains(input, source) ? input.channels : 0;
#pragma unroll
      for (int c = 0; c < kInputs; ++c) {
        values[i][c] = c < channels ? pixel[c * input.channel_stride] : static_cast<Element>(zeros[c]);
      }
    }
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) {
      alignas(uint2) __half halves[kInputs];
#pragma unroll
      for (int c = 0; c < kInputs; ++c) {
        halves[c] = kBytes ? __half(static_cast<float>(values[i][c]) - zeros[c])
                           : __half(values[i][c]);  // Float16 holds such whole numbers.
        if constexpr (sizeof(Element) == 4) overflowed |= overflows_half(values[i][c]);
      }
      if (first + i * 32 * kWarps < a.patch_size) patch[first + i * 32 * kWarps] = reinterpret_cast<uint2&>(halves);
    }
  }
  if (overflowed) *conv.epilogue.destinations[0].image.overflow = 1;
  __syncthreads();

  const uint2* lane_weights = weights + swizzle(lane_number() * sizeof(uint2), kRowBytes) / sizeof(uint2);
  for (int y = threadIdx.x / 32; y < a.tile_height && top + y < conv.height; y += kWarps) {
    const uint2* origin = patch + y * conv.rows.stride * a.patch_width.value() + lane_row() * conv.columns.stride;
    Fragment fragments[kTileWidth / kFragmentPixels];
#pragma unroll
    for (Fragment& fragment : fragments) fragment.fill(bias);
#pragma unroll 3
    for (int step = 0; step < steps; ++step) {
      int row = min(step * kStepTaps + lane_number() % kStepTaps, conv.taps() - 1);  // Spare taps have zero weights.
      const int column = a.window_width.peel(row);
      const uint2* tap = origin + row * conv.rows.dilation * a.patch_width.value() + column * conv.columns.dilation;
#pragma unroll
      for (int f = 0; f < kTileWidth / kFragmentPixels; ++f) {
        const uint2 upper = tap[f * kFragmentPixels * conv.columns.stride];
        const uint2 lower = tap[(f * kFragmentPixels + 8) * conv.columns.stride];
#pragma unroll
        for (int j = 0; j < 4; ++j) {
          const uint2 b = lane_weights[step * kStepWords + j * 32];
          mma_half(fragments[f].sums[j], {upper.x, lower.x, upper.y, lower.y}, b.x, b.y);
        }
      }
    }
#pragma unroll
    for (int f = 0; f < kTileWidth / kFragmentPixels; ++f) {
      const auto pixel = [&](int row) {
        const int x = left + f * kFragmentPixels + lane_row() + 8 * row;
        return Pixel{x < conv.width ? image : kOutside, top + y, x};
      };
      Fragment row[1] = {fragments[f]};
      finish_fragments<kBytes>(conv, pixel, channel, row);
    }
  }
#endif
}

int64_t extent(const Slide& axis, int outputs) {
  return int64_t{outputs - 1} * axis.stride + int64_t{axis.size - 1} * axis.dilation + 1;
}

int64_t shared_bytes(const Slide& rows, const Slide& columns, int tile_height) {
  return extent(rows, tile_height) * extent(columns, kTileWidth) * sizeof(uint2) +
         int64_t{ceil_div(rows.size * columns.size, kStepTaps)} * kFragmentChannels * kRowBytes;
}

dim3 grid_of(const Convolution& conv, int tile_height) {
  return dim3(conv.input.batch * ceil_div(conv.height, tile_height) * ceil_div(conv.width, kTileWidth),
              ceil_div(conv.channels, kFragmentChannels));
}

void offer(const Convolution& conv, bool half, const Capabilities& device, std::vector<RatedVariant>& variants) {
  if (!half || !device.mma || conv.input.channels > kInputs || conv.groups > 1) return;
  for (const int tile_height : {kWarps, 2 * kWarps, 4 * kWarps}) {
    if (shared_bytes(conv.rows, conv.columns, tile_height) > kMaxSharedBytes) continue;
    // Taller tiles load less halo, as long as there are enough of them.
    const dim3 grid = grid_of(conv, tile_height);
    const float rounds = ceil_div(grid.x * grid.y, 4 * device.multiprocessors);
    variants.push_back({{ConvVariant::Kernel::Stem, tile_height * kTileWidth, kFragmentChannels},
                        1 + rounds * (0.1F + 0.02F * tile_height)});
  }
}

WeightLayout layout(const Convolution& conv, const ConvVariant& /*variant*/) {
  return {2, kFragmentChannels, kStepTaps * kInputs, kInputs, conv.input.channels, true};
}

Launch launch(const Convolution& conv, const ConvVariant& variant, const Capabilities& /*device*/) {
  const int tile_height = variant.tile_pixels / kTileWidth;
  const int patch_width = extent(conv.columns, kTileWidth);
  const StemArguments arguments{conv,
                                tile_height,
                                static_cast<int>(extent(conv.rows, tile_height)) * patch_width,
                                Divisor(patch_width),
                                Divisor(conv.columns.size),
                                Divisor(ceil_div(conv.width, kTileWidth)),
                                Divisor(ceil_div(conv.height, tile_height))};
  return make_launch(conv.input.bytes  ? stem<uint8_t>
                     : conv.input.half ? stem<__half>
                                       : stem<float>,
                     arguments, grid_of(conv, tile_height), dim3(32 * kWarps),
                     shared_bytes(conv.rows, conv.columns, tile_height));
}

}  // namespace

bool suits_stem(int64_t inputs, const Slide& rows, const Slide& columns) {
  return inputs <= kInputs && shared_bytes(rows, columns, kWarps) <= kMaxSharedBytes;
}

const ConvFamily kStemFamily{"stem", offer, layout, launch};

}  // namespace tercel::cuda
