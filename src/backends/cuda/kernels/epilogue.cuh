#pragma once

// The end of every convolution kernel: activation, residual and stores, straight from the accumulators.

#include "backends/cuda/kernels/activation.cuh"
#include "backends/cuda/kernels/conv.hpp"

namespace tercel::cuda {

/// Marks a row of a tile that overhangs the result.
inline constexpr int kOutside = -1;

/// Finishes a run of sums, which already hold the bias, for any epilogue.
TERCEL_INLINE void finish_run(const Epilogue& epilogue, const Pixel& pixel, int channel, const Run& run) {
  Run sums[1] = {run};
  activate(epilogue.before, sums);
  if (channel < epilogue.residual.channels) add_scaled(sums[0], load_run(epilogue.residual, pixel, channel), 1);
  activate_piecewise(epilogue.after, sums);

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
template <int Count>
struct PlainFinisher {
  int pixels[Count];  ///< As number_of() gives them.
  HalfRun residuals[Count] = {};

  /// Starts loading the residual for the next finish(), so that other work hides the wait.
  TERCEL_INLINE void request_residual(const Epilogue& epilogue, int channel) {
    const Image& residual = epilogue.residual;
#pragma unroll
    for (int p = 0; p < Count; ++p) {
      const __half* address = static_cast<const __half*>(residual.data) + (pixels[p] * residual.pixel_stride + channel);
      if (pixels[p] != kOutside && channel < residual.channels) residuals[p] = load_halves(address);
    }
  }

  /// Also requests the residual `ahead` channels on, unless that is 0.
  TERCEL_INLINE void finish(const Epilogue& epilogue, int channel, Run (&sums)[Count], int ahead = 0) {
    activate(epilogue.before, sums);
    if (epilogue.residual.channels > 0) {
#pragma unroll
      for (int p = 0; p < Count; ++p) add_scaled(sums[p], widen(residuals[p]), 1);
      if (ahead > 0) request_residual(epilogue, channel + ahead);
      activate_piecewise(epilogue.after, sums);
    }

    const Image& first = epilogue.destinations[0].image;
    const Image& second = epilogue.destinations[1].image;
    const bool in_first = channel < first.channels;
    const bool exists = channel < first.channels + second.channels;
    __half* const data = static_cast<__half*>(in_first ? first.data : second.data);
    const int pitch = in_first ? first.pixel_stride : second.pixel_stride;
    if (!in_first) channel -= first.channels;
    __half2 largest = {};
#pragma unroll
    for (int p = 0; p < Count; ++p) {
      const HalfRun halves = narrow(sums[p]);
      if (!exists || pixels[p] == kOutside) continue;
      store_halves(data + (pixels[p] * pitch + channel), halves);
#pragma unroll
      for (const __half2& pair : halves.pairs) largest = __hmax2(largest, __habs2(pair));
    }
    if (!__hble2(largest, __float2half2_rn(65504.0F))) *first.overflow = 1;
  }
};

}  // namespace tercel::cuda
