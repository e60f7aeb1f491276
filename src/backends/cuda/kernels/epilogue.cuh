#pragma once

// The end of every convolution kernel: activation, residual and stores, straight from the accumulators.

#include <type_traits>

#include "backends/cuda/kernels/activation.cuh"
#include "backends/cuda/kernels/conv.hpp"

namespace tercel::cuda {

/// Marks a row of a tile that overhangs the result.
inline constexpr int kOutside = -1;

/// What a sum of floats starts from. One of whole numbers gets its bias when it is scaled.
TERCEL_INLINE Run first_sums(const Epilogue& epilogue, int channel, bool bytes) {
  return bytes ? Run{} : load_floats(epilogue.bias + channel);
}

/// Finishes a run of sums for any epilogue.
TERCEL_INLINE void finish_run(const Epilogue& epilogue, const Pixel& pixel, int channel, const Run& run) {
  Run sums[1] = {epilogue.steps != nullptr ? AffineRun({epilogue.steps, epilogue.bias}, channel)(run) : run};
  activate(epilogue.before, sums);
  if (channel < epilogue.residual.channels) {
    const Run residual = load_run(epilogue.residual, pixel, channel);
    add_scaled(sums[0], epilogue.residual.bytes ? AffineRun(epilogue.residual_reals, channel)(residual) : residual, 1);
  }
  activate_piecewise(epilogue.after, sums);
  if (epilogue.output_levels.scales != nullptr) sums[0] = AffineRun(epilogue.output_levels, channel).levels(sums[0]);

#pragma unroll 1
  for (int d = 0; d < epilogue.destination_count; ++d) {
    const Destination& to = epilogue.destinations[d];
    const int own_channel = channel - to.first_channel;
    if (static_cast<unsigned>(own_channel) >= to.image.channels) continue;
#pragma unroll 1
    for (int y = pixel.y * to.repeat; y < (pixel.y + 1) * to.repeat; ++y) {
#pragma unroll 1
      for (int x = pixel.x * to.repeat; x < (pixel.x + 1) * to.repeat; ++x) {
        store_run(to.image, {pixel.image, y, x}, own_channel, sums[0]);
      }
    }
  }
}

/// A pixel's place in the order of images, rows and columns, or kOutside.
TERCEL_INLINE int number_of(const Convolution& conv, const Pixel& pixel) {
  return pixel.image == kOutside ? kOutside : (pixel.image * conv.height + pixel.y) * conv.width + pixel.x;
}

/// The short path for a plain epilogue, for a thread that has runs of the same `Count` pixels.
template <int Count, bool Bytes>
struct PlainFinisher {
  using Element = std::conditional_t<Bytes, uint8_t, __half>;
  using Stored = std::conditional_t<Bytes, ByteRun, HalfRun>;

  int pixels[Count];  ///< As number_of() gives them.
  Stored residuals[Count] = {};

  /// Starts loading the residual for the next finish(), so that other work hides the wait.
  TERCEL_INLINE void request_residual(const Epilogue& epilogue, int channel) {
    const Image& residual = epilogue.residual;
#pragma unroll
    for (int p = 0; p < Count; ++p) {
      const Element* address =
          static_cast<const Element*>(residual.data) + (pixels[p] * residual.pixel_stride + channel);
      if (pixels[p] != kOutside && channel < residual.channels) residuals[p] = load_stored<Stored>(address);
    }
  }

  /// Also requests the residual `ahead` channels on, unless that is 0.
  TERCEL_INLINE void finish(const Epilogue& epilogue, int channel, Run (&sums)[Count], int ahead = 0) {
    if constexpr (Bytes) {
      const AffineRun real({epilogue.steps, epilogue.bias}, channel);
#pragma unroll
      for (Run& run : sums) run = real(run);
    }
    activate(epilogue.before, sums);
    if (epilogue.residual.channels > 0) {
      add_residuals(epilogue, channel, sums);
      if (ahead > 0) request_residual(epilogue, channel + ahead);
      activate_piecewise(epilogue.after, sums);
    }

    const Image& first = epilogue.destinations[0].image;
    const Image& second = epilogue.destinations[1].image;
    const bool in_first = channel < first.channels;
    const bool exists = channel < first.channels + second.channels;
    Element* const data =
        static_cast<Element*>(in_first ? first.data : second.data) + (in_first ? channel : channel - first.channels);
    const int pitch = in_first ? first.pixel_stride : second.pixel_stride;
    if constexpr (Bytes) {
      const AffineRun output(epilogue.output_levels, channel);
#pragma unroll
      for (int p = 0; p < Count; ++p) {
        if (exists && pixels[p] != kOutside)
          *reinterpret_cast<ByteRun*>(data + pixels[p] * pitch) = to_bytes(output.levels(sums[p]));
      }
    } else {
      __half2 largest = {};
#pragma unroll
      for (int p = 0; p < Count; ++p) {
        const HalfRun halves = narrow(sums[p]);
        if (!exists || pixels[p] == kOutside) continue;
        store_halves(data + pixels[p] * pitch, halves);
#pragma unroll
        for (const __half2& pair : halves.pairs) largest = __hmax2(largest, __habs2(pair));
      }
      if (!__hble2(largest, __float2half2_rn(65504.0F))) *first.overflow = 1;
    }
  }

  TERCEL_INLINE void add_residuals(const Epilogue& epilogue, int channel, Run (&sums)[Count]) const {
    if constexpr (Bytes) {
      const AffineRun real(epilogue.residual_reals, channel);
#pragma unroll
      for (int p = 0; p < Count; ++p) add_scaled(sums[p], real(widen(residuals[p])), 1);
    } else {
#pragma unroll
      for (int p = 0; p < Count; ++p) add_scaled(sums[p], widen(residuals[p]), 1);
    }
  }
};

/// Brings the tables of an epilogue on bytes into the first-level cache, a line for each lane, while a sum is under
/// way.
TERCEL_INLINE void prefetch_tables(const Epilogue& epilogue, int first_channel, int channels) {
  const int table = threadIdx.x % 32 / 4;
  const int channel = threadIdx.x % 4 * 32;
  const float* const start = table == 0   ? epilogue.steps
                             : table == 1 ? epilogue.bias
                             : table == 2 ? epilogue.output_levels.scales
                             : table == 3 ? epilogue.output_levels.offsets
                             : table == 4 ? epilogue.residual_reals.scales
                                          : epilogue.residual_reals.offsets;
  if (start == nullptr || channel >= channels || table > 5) return;
#pragma unroll
  for (int sector = 0; sector < 32; sector += 8)
    asm volatile("{ .reg .f32 t; ld.global.ca.f32 t, [%0]; }" ::"l"(start + first_channel + channel + sector));
}

}  // namespace tercel::cuda
