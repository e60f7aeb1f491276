#include "backends/cpu/kernels/depthwise.hpp"

#include "backends/cpu/kernels/dot.hpp"
#include "backends/cpu/kernels/sink.hpp"

namespace tercel::cpu::TERCEL_ISA {
namespace {

/// Output pixels at a time: enough independent sums to hide the latency of a multiply-add.
constexpr int kPixels = 8;

struct OnFloats {
  using Element = float;
  using Weight = float;
  using Vector = Floats;

  static Floats start(const DepthwiseRow& row, int channel) { return load(row.bias + channel); }
  static Floats padding(const DepthwiseRow& /*row*/, int /*channel*/) { return zeros(); }
  static void add(Floats& sum, Floats value, Floats weight) { sum = hn::MulAdd(value, weight, sum); }
  static Floats result(const DepthwiseRow& /*row*/, int /*channel*/, Floats sum) { return sum; }
};

template <bool kFused>
struct OnBytes {
  using Element = uint8_t;
  using Weight = int32_t;
  using Vector = Ints;

  static Ints start(const DepthwiseRow& /*row*/, int /*channel*/) { return hn::Zero(kInts); }
  static Ints padding(const DepthwiseRow& row, int channel) { return hn::LoadU(kInts, row.zeros + channel); }
  static void add(Ints& sum, Ints value, Ints weight) { add_product<kFused>(sum, value, weight); }
  static Floats result(const DepthwiseRow& row, int channel, Ints sum) {
    return hn::MulAdd(hn::ConvertTo(kFloats, sum), load(row.scales + channel), load(row.bias + channel));
  }
};

/// A filter of known width and stride loads each input once, and adds it to every sum that it belongs to. A width of
/// zero stands for any filter.
template <typename On, int kTaps, int kStride, typename Read>
HWY_INLINE void add_row(const DepthwiseRow& row, const typename On::Weight* weights, const Read& read,
                        typename On::Vector (&sums)[kPixels]) {
  const auto weight = [&](int tap) {
    return hn::LoadU(hn::ScalableTag<typename On::Weight>(), weights + tap * kLanes);
  };
  if constexpr (kTaps == 0) {
    for (int tap = 0; tap < row.taps; ++tap) {
      TERCEL_UNROLL for (int pixel = 0; pixel < kPixels; ++pixel) {
        On::add(sums[pixel], read(pixel * row.stride + tap * row.dilation), weight(tap));
      }
    }
  } else {
    typename On::Vector taps[kTaps];
    TERCEL_UNROLL for (int tap = 0; tap < kTaps; ++tap) taps[tap] = weight(tap);
    TERCEL_UNROLL for (int x = 0; x < (kPixels - 1) * kStride + kTaps; ++x) {
      const auto value = read(x);
      TERCEL_UNROLL for (int pixel = 0; pixel < kPixels; ++pixel) {
        const int tap = x - pixel * kStride;
        if (tap >= 0 && tap < kTaps) On::add(sums[pixel], value, taps[tap]);
      }
    }
  }
}

template <typename On, int kTaps, int kStride>
HWY_NOINLINE HWY_FLATTEN void filter_row(const DepthwiseRow& given) {
  using Element = typename On::Element;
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
        typename On::Vector sums[kPixels];
        TERCEL_UNROLL for (auto& sum : sums) sum = On::start(row, channel);
        const auto* weights =
            static_cast<const typename On::Weight*>(row.weights) + channel / kLanes * row.weights_step;
        const auto* input = static_cast<const Element*>(row.input) + left * row.pitch + channel;
        for (int y = 0; y < row.tap_rows; ++y, weights += row.taps * kLanes, input += row.row_step) {
          add_row<On, kTaps, kStride>(row, weights, [&](int x) { return read(input + x * row.pitch, left + x); }, sums);
        }
        Floats results[kPixels][1];
        TERCEL_UNROLL for (int i = 0; i < kPixels; ++i) results[i][0] = On::result(row, channel, sums[i]);
        sink.put(results, channel - first);
      };
      for (int channel = first; channel < first + channels; channel += kLanes) {
        if (inside && channel + kLanes <= row.channels) {
          filter_vector(channel, [](const Element* input, int /*x*/) { return Whole::load(input); });
        } else {
          const Part part(row.channels - channel);
          const auto padding = On::padding(row, channel);
          filter_vector(channel, [&](const Element* input, int x) {
            return static_cast<unsigned>(x) < static_cast<unsigned>(row.input_width) ? part.load(input) : padding;
          });
        }
      }
      sink.close();
    }
  }
}

template <typename On>
void filter(const DepthwiseRow& row) {
  const auto is = [&](int taps, int stride) { return row.taps == taps && row.stride == stride && row.dilation == 1; };
  if (is(3, 1)) return filter_row<On, 3, 1>(row);
  if (is(3, 2)) return filter_row<On, 3, 2>(row);
  if (is(5, 1)) return filter_row<On, 5, 1>(row);
  if (is(5, 2)) return filter_row<On, 5, 2>(row);
  filter_row<On, 0, 0>(row);
}

}  // namespace

void depthwise(const DepthwiseRow& row) { filter<OnFloats>(row); }

ConvolveRow* depthwise_bytes(bool fused) {
  return fused ? filter<OnBytes<kMayFuse && HWY_ARCH_X86>> : filter<OnBytes<false>>;
}

}  // namespace tercel::cpu::TERCEL_ISA
