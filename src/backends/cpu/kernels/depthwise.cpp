#include "backends/cpu/kernels/depthwise.hpp"

#include "backends/cpu/kernels/sink.hpp"

namespace tercel::cpu::TERCEL_ISA {
namespace {

/// Output pixels at a time: enough independent sums to hide the latency of a multiply-add.
constexpr int kPixels = 8;
using Sums = Floats[kPixels][1];

/// A filter of known width and stride, which loads each input once and adds it to every sum that it belongs to.
template <int kTaps, int kStride>
struct SlidingFilter {
  template <typename Read>
  HWY_INLINE static void add_row(const DepthwiseRow& /*row*/, const float* weights, const Read& read, Sums& sums) {
    Floats taps[kTaps];
    TERCEL_UNROLL for (int tap = 0; tap < kTaps; ++tap) taps[tap] = load(weights + tap * kLanes);
    TERCEL_UNROLL for (int x = 0; x < (kPixels - 1) * kStride + kTaps; ++x) {
      const Floats value = read(x);
      TERCEL_UNROLL for (int pixel = 0; pixel < kPixels; ++pixel) {
        const int tap = x - pixel * kStride;
        if (tap >= 0 && tap < kTaps) sums[pixel][0] = hn::MulAdd(value, taps[tap], sums[pixel][0]);
      }
    }
  }
};

struct AnyFilter {
  template <typename Read>
  HWY_INLINE static void add_row(const DepthwiseRow& row, const float* weights, const Read& read, Sums& sums) {
    for (int tap = 0; tap < row.taps; ++tap) {
      const Floats weight = load(weights + tap * kLanes);
      TERCEL_UNROLL for (int pixel = 0; pixel < kPixels; ++pixel) {
        sums[pixel][0] = hn::MulAdd(read(pixel * row.stride + tap * row.dilation), weight, sums[pixel][0]);
      }
    }
  }
};

template <typename Filter>
HWY_NOINLINE HWY_FLATTEN void filter_row(const DepthwiseRow& given) {
  const DepthwiseRow row = given;  // A copy, which the stores cannot alias.
  const int span = (kPixels - 1) * row.stride + (row.taps - 1) * row.dilation + 1;
  Sink::Buffer buffer;
  Sink sink(given.output, buffer);

  for (int pixel = 0; pixel < row.output_width; pixel += kPixels) {
    const int pixels = HWY_MIN(kPixels, row.output_width - pixel);
    const int left = pixel * row.stride - row.padding;
    const bool inside = left >= 0 && left + span <= row.input_width;

    for (int first = 0; first < row.channels; first += kPanelColumns) {
      const int channels = HWY_MIN(kPanelColumns, row.channels - first);
      sink.open(pixel, first, pixels, channels);
      const auto filter_vector = [&](int channel, const auto& read) {
        Sums sums;
        TERCEL_UNROLL for (auto& sum : sums) sum[0] = load(row.bias + first + channel);
        const float* weights = row.weights + (first + channel) / kLanes * row.weights_step;
        const float* input = row.input + left * row.pitch + first + channel;
        for (int y = 0; y < row.tap_rows; ++y, weights += row.taps * kLanes, input += row.row_step) {
          Filter::add_row(row, weights, [&](int x) { return read(input + x * row.pitch, left + x); }, sums);
        }
        sink.put(sums, channel);
      };
      for (int channel = 0; channel < channels; channel += kLanes) {
        if (inside && channel + kLanes <= channels) {
          filter_vector(channel, [](const float* input, int /*x*/) { return load(input); });
        } else {
          const Part part(channels - channel);
          filter_vector(channel, [&](const float* input, int x) {
            return static_cast<unsigned>(x) < static_cast<unsigned>(row.input_width) ? part.load(input) : zeros();
          });
        }
      }
      sink.close();
    }
  }
}

}  // namespace

void depthwise(const DepthwiseRow& row) {
  const auto is = [&](int taps, int stride) { return row.taps == taps && row.stride == stride && row.dilation == 1; };
  if (is(3, 1)) return filter_row<SlidingFilter<3, 1>>(row);
  if (is(3, 2)) return filter_row<SlidingFilter<3, 2>>(row);
  if (is(5, 1)) return filter_row<SlidingFilter<5, 1>>(row);
  if (is(5, 2)) return filter_row<SlidingFilter<5, 2>>(row);
  filter_row<AnyFilter>(row);
}

}  // namespace tercel::cpu::TERCEL_ISA
