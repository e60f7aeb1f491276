// Implicit-GEMM convolution with cp.async and mma.sync, for every card from Ampere on, in int8, float16 and float32.

#include <algorithm>
#include <type_traits>

#include "backends/cuda/kernels/conv_families.hpp"
#include "backends/cuda/kernels/fragment.cuh"

namespace tercel::cuda {
namespace {

constexpr int kRowBytes = 128;  // Of the sum's terms, in one stage of the pipeline.
constexpr int kRowVectors = kRowBytes / 16;

struct MmaArguments {
  Convolution conv;
  int steps;
  Divisor width;
  Divisor height;
  Divisor tap_vectors;
  Divisor window_width;
};

#if __CUDA_ARCH__ >= 800

/// Copies `bytes` of 16 in the background, and zeroes the rest.
TERCEL_INLINE void copy_async(uint32_t to, const void* from, int bytes = 16) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from), "r"(bytes) : "memory");
}

/// Four matrices of 8 rows by 16 bytes. Each lane names one row.
TERCEL_INLINE void load_matrices(uint32_t (&matrices)[4], uint32_t row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
               : "=r"(matrices[0]), "=r"(matrices[1]), "=r"(matrices[2]), "=r"(matrices[3])
               : "r"(row)
               : "memory");
}

/// Adds the products of 16 pixels by 16 channels over 32 bytes of terms.
template <typename Element>
TERCEL_INLINE void multiply(float (&left)[4], float (&right)[4], const uint32_t (&a)[4], const uint32_t (&b)[4]) {
  if constexpr (std::is_same_v<Element, __half>) {
    mma_half(left, a, b[0], b[1]);
    mma_half(right, a, b[2], b[3]);
  } else {
    const SplitFloats x(a);
    const SplitFloats w(b);
    add_split_product(left, x, w, 0);
    add_split_product(right, x, w, 2);
  }
}

template <typename Element>
TERCEL_INLINE void multiply(int32_t (&left)[4], int32_t (&right)[4], const uint32_t (&a)[4], const uint32_t (&b)[4]) {
  const auto add = [&](int32_t (&sums)[4], int first) {
    asm("mma.sync.aligned.m16n8k32.row.col.s32.u8.s8.s32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
        : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[first]), "r"(b[first + 1]));
  };
  add(left, 0);
  add(right, 2);
}

TERCEL_INLINE Pixel output_pixel(const MmaArguments& a, int number) {
  const int x = a.width.peel(number);
  const int y = a.height.peel(number);
  return {number < a.conv.input.batch ? number : kOutside, y, x};
}

#endif

constexpr int stages_of(int pixels, int channels) { return pixels + channels > 128 ? 3 : 4; }

/// A block of WarpsDown x WarpsAcross warps, each with Down x Across fragments.
template <typename Element, int WarpsDown, int WarpsAcross, int Down, int Across>
struct Tile {
  static constexpr int kThreads = 32 * WarpsDown * WarpsAcross;
  static constexpr int kPixels = WarpsDown * Down * kFragmentPixels;
  static constexpr int kChannels = WarpsAcross * Across * kFragmentChannels;
  static constexpr int kElementBytes = sizeof(Element);
  using Sums = FragmentFor<kElementBytes == 1>;

#if __CUDA_ARCH__ >= 800
  static constexpr int kStages = stages_of(kPixels, kChannels);
  static constexpr int kStageBytes = (kPixels + kChannels) * kRowBytes;
  static constexpr int kRowsAtOnce = kThreads / kRowVectors;
  static constexpr int kVector = 16 / sizeof(Element);

  static TERCEL_INLINE void load_weights(const MmaArguments& a, int step, uint32_t stage) {
    constexpr int kVectors = kChannels * kRowVectors;
    const uint4* tile = static_cast<const uint4*>(a.conv.weights) + (blockIdx.y * a.steps + step) * kVectors;
#pragma unroll
    for (int i = 0; i < kVectors; i += kThreads) {
      copy_async(stage + kPixels * kRowBytes + (i + threadIdx.x) * 16, tile + i + threadIdx.x);
    }
  }

  /// Each thread gathers the same 16 bytes of terms for several pixels, whose windows start at `corners`.
  static TERCEL_INLINE void load_inputs(const MmaArguments& a, const Pixel (&corners)[kPixels / kRowsAtOnce], int step,
                                        uint32_t stage) {
    const Convolution& conv = a.conv;
    int row = step * kRowVectors + threadIdx.x % kRowVectors;
    const int channel = a.tap_vectors.peel(row) * kVector;
    const int column = a.window_width.peel(row);
    const int bytes = row < conv.rows.size ? min(kVector, conv.input.channels - channel) * sizeof(Element) : 0;
#pragma unroll
    for (int i = 0; i < kPixels / kRowsAtOnce; ++i) {
      const Pixel source{corners[i].image, corners[i].y + row * conv.rows.dilation,
                         corners[i].x + column * conv.columns.dilation};
      const bool present = source.image != kOutside && contains(conv.input, source);
      const int offset = present ? offset_of(conv.input, source, 0) + channel : 0;
      copy_async(stage + swizzle(threadIdx.x * 16, kRowBytes) + i * kThreads * 16,
                 static_cast<const Element*>(conv.input.data) + offset, present ? bytes : 0);
    }
  }

  static TERCEL_INLINE void multiply_stage(Sums (&fragments)[Down][Across], uint32_t stage, int first_pixel,
                                           int first_channel) {
    const int lane = lane_number();
    const uint32_t inputs = (first_pixel + lane % 16) * kRowBytes + lane / 16 * 16;
    const uint32_t weights = (kPixels + first_channel + lane / 16 * 8 + lane % 8) * kRowBytes + lane / 8 % 2 * 16;
#pragma unroll
    for (int terms = 0; terms < kRowBytes; terms += 32) {
      uint32_t a[Down][4];
#pragma unroll
      for (int i = 0; i < Down; ++i)
        load_matrices(a[i], stage + swizzle(inputs + terms, kRowBytes) + i * 16 * kRowBytes);
#pragma unroll
      for (int j = 0; j < 2 * Across; ++j) {
        uint32_t b[4];
        load_matrices(b, stage + swizzle(weights + terms, kRowBytes) + j * 16 * kRowBytes);
#pragma unroll
        for (int i = 0; i < Down; ++i) {
          auto& sums = fragments[i][j / 2].sums;
          multiply<Element>(sums[j % 2 * 2], sums[j % 2 * 2 + 1], a[i], b);
        }
      }
    }
  }

  static TERCEL_INLINE void compute(const MmaArguments& a, uint32_t shared) {
    const Convolution& conv = a.conv;
    const auto stage_of = [&](int step) { return shared + step % kStages * kStageBytes; };
    for (int step = 0; step < min(kStages - 1, a.steps); ++step) load_weights(a, step, stage_of(step));

    Pixel corners[kPixels / kRowsAtOnce];
#pragma unroll
    for (int i = 0; i < kPixels / kRowsAtOnce; ++i) {
      const Pixel pixel = output_pixel(a, blockIdx.x * kPixels + i * kRowsAtOnce + threadIdx.x / kRowVectors);
      corners[i] = tap_source(conv.rows, conv.columns, pixel, 0, 0);
    }
    const int warp = threadIdx.x / 32;
    const int first_pixel = warp / WarpsAcross * Down * kFragmentPixels;
    const int first_channel = warp % WarpsAcross * Across * kFragmentChannels;
    const int channel = blockIdx.y * kChannels + first_channel + lane_channel();
    const auto pixels_of = [&](int down) {
      return [&a, number = blockIdx.x * kPixels + first_pixel + down * kFragmentPixels + lane_row()](int row) {
        return output_pixel(a, number + 8 * row);
      };
    };
    Sums fragments[Down][Across];
#pragma unroll
    for (int f = 0; f < Down * Across; ++f) {
      start(fragments[f / Across][f % Across], conv, pixels_of(f / Across), channel + f % Across * kFragmentChannels);
    }
    await_predecessors(a);

#pragma unroll 1
    for (int step = 0; step < kStages - 1; ++step) {
      if (step < a.steps) load_inputs(a, corners, step, stage_of(step));
      commit_copies();
    }
#pragma unroll 1
    for (int step = 0; step < a.steps; ++step) {
      await_copies<kStages - 2>();
      __syncthreads();
      if (const int ahead = step + kStages - 1; ahead < a.steps) {
        load_weights(a, ahead, stage_of(ahead));
        load_inputs(a, corners, ahead, stage_of(ahead));
      }
      commit_copies();
      multiply_stage(fragments, stage_of(step), first_pixel, first_channel);
    }

#pragma unroll 1
    for (int down = 0; down < Down; ++down) {
      Fragment floats[Across];
#pragma unroll
      for (int f = 0; f < Across; ++f) floats[f] = as_floats(fragments[0][f]);
      finish_fragments<kElementBytes == 1>(conv, pixels_of(down), channel, floats);
#pragma unroll
      for (int f = Across; f < Down * Across; ++f)
        fragments[f / Across - 1][f % Across] = fragments[f / Across][f % Across];
    }
  }
#endif
};

template <typename Tile>
__global__ void __launch_bounds__(Tile::kThreads) mma_conv(const __grid_constant__ MmaArguments a) {
#if __CUDA_ARCH__ >= 800
  extern __shared__ __align__(128) std::byte stages[];
  Tile::compute(a, shared_address(stages));
#endif
}

struct Instance {
  void (*kernel)(MmaArguments);
  int element_bytes;
  int pixels;
  int channels;
  int threads;

  [[nodiscard]] int shared_bytes(int steps) const {
    return std::min(steps, stages_of(pixels, channels)) * (pixels + channels) * kRowBytes;
  }
  [[nodiscard]] dim3 grid(const Convolution& conv) const {
    return dim3(ceil_div(conv.input.batch * conv.height * conv.width, pixels), ceil_div(conv.channels, channels));
  }
};

template <typename Tile>
Instance instance() {
  return {mma_conv<Tile>, Tile::kElementBytes, Tile::kPixels, Tile::kChannels, Tile::kThreads};
}

const Instance kInstances[] = {
    instance<Tile<__half, 4, 2, 2, 2>>(),  instance<Tile<__half, 4, 1, 2, 2>>(),  instance<Tile<__half, 2, 2, 2, 1>>(),
    instance<Tile<__half, 4, 1, 2, 1>>(),  instance<Tile<__half, 4, 1, 1, 1>>(),  instance<Tile<__half, 2, 1, 1, 1>>(),
    instance<Tile<float, 2, 2, 2, 1>>(),   instance<Tile<float, 4, 1, 1, 1>>(),   instance<Tile<uint8_t, 4, 1, 2, 2>>(),
    instance<Tile<uint8_t, 2, 2, 2, 1>>(), instance<Tile<uint8_t, 4, 1, 1, 1>>(),
};

WeightLayout layout(const Convolution& conv, const ConvVariant& variant) {
  const int bytes = conv.input.element_bytes();
  const int inputs = conv.input.channels;
  return {bytes, variant.tile_channels, kRowBytes / bytes, round_up(inputs, 16 / bytes), inputs, true};
}

void offer(const Convolution& conv, bool /*half*/, const Capabilities& device, std::vector<RatedVariant>& variants) {
  if (!device.mma || !conv.input.aligned || !suits_tensor_cores(conv)) return;
  for (const Instance& tile : kInstances) {
    const ConvVariant variant{ConvVariant::Kernel::Mma, tile.pixels, tile.channels};
    const int steps = layout(conv, variant).term_tiles(conv.taps());
    const dim3 grid = tile.grid(conv);
    if (tile.element_bytes != conv.input.element_bytes() || tile.shared_bytes(steps) > device.shared_bytes ||
        grid.y > 65535)
      continue;
    // A step costs its loads and products, shared among the multiprocessors, and a latency that only one wave pays.
    const float blocks = ceil_div(int64_t{grid.x} * grid.y, device.multiprocessors);
    const float sums = tile.pixels * tile.channels;
    const float step = (tile.pixels + tile.channels) * 1.2e-3F + sums * (tile.element_bytes < 4 ? 1.5e-5F : 7e-5F);
    variants.push_back({variant, 2.5F + steps * 0.1F + blocks * (steps * step + sums * 1e-4F)});
  }
}

Launch launch(const Convolution& conv, const ConvVariant& variant, const Capabilities& /*device*/) {
  const Instance& tile = *std::find_if(std::begin(kInstances), std::end(kInstances), [&](const Instance& each) {
    return each.element_bytes == conv.input.element_bytes() && each.pixels == variant.tile_pixels &&
           each.channels == variant.tile_channels;
  });
  const int steps = layout(conv, variant).term_tiles(conv.taps());
  const MmaArguments arguments{conv,
                               steps,
                               Divisor(conv.width),
                               Divisor(conv.height),
                               Divisor(ceil_div(conv.input.channels * conv.input.element_bytes(), 16)),
                               Divisor(conv.columns.size)};
  return make_launch(tile.kernel, arguments, tile.grid(conv), dim3(tile.threads), tile.shared_bytes(steps));
}

}  // namespace

const ConvFamily kMmaFamily{"mma", offer, layout, launch};

}  // namespace tercel::cuda
