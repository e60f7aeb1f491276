// Convolutions without tensor cores. A thread computes one run of one pixel; weights are [run][tap][input][kRun].

#include "backends/cuda/kernels/conv_families.hpp"
#include "backends/cuda/kernels/epilogue.cuh"

namespace tercel::cuda {
namespace {

struct DirectArguments {
  Convolution conv;
  RunGrid grid;
};

TERCEL_INLINE void multiply_add(Run& sums, const Run& a, const Run& b) {
  sums = make_run([&](int i) { return fmaf(a[i], b[i], sums[i]); });
}

template <bool Bytes>
TERCEL_INLINE void finish(const Convolution& conv, const Pixel& pixel, int channel, const Run& run) {
  if (!conv.epilogue.plain) return finish_run(conv.epilogue, pixel, channel, run);
  PlainFinisher<1, Bytes> finisher{{number_of(conv, pixel)}};
  finisher.request_residual(conv.epilogue, channel);
  Run sums[1] = {run};
  finisher.finish(conv.epilogue, channel, sums);
}

template <bool Bytes>
TERCEL_INLINE Run centred(const Run& values, const Run& zeros) {
  return Bytes ? make_run([&](int i) { return values[i] - zeros[i]; }) : values;
}

/// Any convolution, on any card.
template <bool Bytes>
__global__ void direct(const __grid_constant__ DirectArguments a) {
  const Convolution& conv = a.conv;
  Pixel pixel;
  int channel;
  await_predecessors(a);
  if (!a.grid.locate(pixel, channel)) return;

  const int inputs = conv.input.channels / conv.groups;
  int first_input[kRun];
#pragma unroll
  for (int i = 0; i < kRun; ++i) {
    const int group = min(channel + i, conv.channels - 1) / (conv.channels / conv.groups);
    first_input[i] = group * inputs;
  }
  const bool one_group = first_input[0] == first_input[kRun - 1];
  const float* weights = static_cast<const float*>(conv.weights) + channel * conv.taps() * inputs;
  Run sums = first_sums(conv.epilogue, channel, Bytes);
  for (int tap = 0; tap < conv.taps(); ++tap) {
    const Pixel source = tap_source(conv.rows, conv.columns, pixel, tap / conv.columns.size, tap % conv.columns.size);
    if (!contains(conv.input, source)) continue;
#pragma unroll 2
    for (int input = 0; input < inputs; ++input) {
      const auto read = [&](int own) {
        const int offset = offset_of(conv.input, source, own);
        return Bytes ? static_cast<const uint8_t*>(conv.input.data)[offset] - conv.input_zeros[own]
                     : load(conv.input.data, conv.input.half, offset);
      };
      const float first = read(first_input[0] + input);
      const Run values = make_run([&](int i) { return one_group ? first : read(first_input[i] + input); });
      multiply_add(sums, values, load_floats(weights + (tap * inputs + input) * kRun));
    }
  }
  finish<Bytes>(conv, pixel, channel, sums);
}

/// One input channel per output channel.
template <bool Bytes>
__global__ void depthwise(const __grid_constant__ DirectArguments a) {
  const Convolution& conv = a.conv;
  Pixel pixel;
  int channel;
  await_predecessors(a);
  if (!a.grid.locate(pixel, channel)) return;

  const float* weights = static_cast<const float*>(conv.weights) + channel * conv.taps();
  Run sums = first_sums(conv.epilogue, channel, Bytes);
  const Run zeros = Bytes ? load_floats(conv.input_zeros + channel) : Run{};
  for (int row = 0; row < conv.rows.size; ++row) {
    for (int column = 0; column < conv.columns.size; ++column, weights += kRun) {
      const Pixel source = tap_source(conv.rows, conv.columns, pixel, row, column);
      if (!contains(conv.input, source)) continue;
      multiply_add(sums, centred<Bytes>(load_run(conv.input, source, channel), zeros), load_floats(weights));
    }
  }
  finish<Bytes>(conv, pixel, channel, sums);
}

/// The same on whole runs of float16 or bytes, for a square window. The inputs of `Rows` of its rows are
/// requested at once, and the first weights arrive while the predecessor runs, so a small window waits for memory once.
template <int Size, int Rows, bool Bytes>
__global__ void __launch_bounds__(256) depthwise_square(const __grid_constant__ DirectArguments a) {
  using Finisher = PlainFinisher<1, Bytes>;
  using Stored = typename Finisher::Stored;
  constexpr int kTaps = Rows * Size;
  const Convolution& conv = a.conv;
  Pixel pixel;
  int channel;
  const bool inside = a.grid.locate(pixel, channel);
  Run sums = first_sums(conv.epilogue, channel, Bytes);
  const Run zeros = Bytes ? load_floats(conv.input_zeros + channel) : Run{};
  Stored padding = {};
  if constexpr (Bytes) padding = to_bytes(zeros);

#pragma unroll 1
  for (int first = 0; first < Size * Size; first += kTaps) {
    HalfRun weights[kTaps];
#pragma unroll
    for (int tap = 0; tap < kTaps; ++tap) {
      weights[tap] =
          load_halves(static_cast<const __half*>(conv.weights) + channel * Size * Size + (first + tap) * kRun);
    }
    if (first == 0) await_predecessors(a);
    if (!inside) return;

    Stored values[kTaps];
#pragma unroll
    for (int tap = 0; tap < kTaps; ++tap) {
      const Pixel source = tap_source(conv.rows, conv.columns, pixel, first / Size + tap / Size, tap % Size);
      const auto* address =
          static_cast<const typename Finisher::Element*>(conv.input.data) + offset_of(conv.input, source, 0) + channel;
      values[tap] = contains(conv.input, source) ? load_stored<Stored>(address) : padding;
    }
#pragma unroll
    for (int tap = 0; tap < kTaps; ++tap)
      multiply_add(sums, centred<Bytes>(widen(values[tap]), zeros), widen(weights[tap]));
  }
  finish<Bytes>(conv, pixel, channel, sums);
}

bool is_narrow_square(const Convolution& conv) {
  return conv.input.element_bytes() < 4 && conv.input.aligned && conv.channels % kRun == 0 &&
         conv.rows.size == conv.columns.size && (conv.rows.size == 3 || conv.rows.size == 5 || conv.rows.size == 7);
}

WeightLayout run_layout(const Convolution& conv, const ConvVariant& variant) {
  const int inputs = conv.input.channels / conv.groups;
  return {variant.kernel == ConvVariant::Kernel::Depthwise && is_narrow_square(conv) ? 2 : 4, kRun, 1, inputs, inputs};
}

template <bool Bytes>
auto kernel_for(const Convolution& conv, const ConvVariant& variant) {
  if (variant.kernel == ConvVariant::Kernel::Direct) return direct<Bytes>;
  if (!is_narrow_square(conv)) return depthwise<Bytes>;
  if (conv.rows.size == 7) return depthwise_square<7, 1, Bytes>;
  return conv.rows.size == 3 ? depthwise_square<3, 3, Bytes> : depthwise_square<5, 5, Bytes>;
}

Launch launch(const Convolution& conv, const ConvVariant& variant, const Capabilities& /*device*/) {
  const RunGrid grid(conv.input.batch, conv.height, conv.width, conv.channels);
  return make_flat_launch(conv.input.bytes ? kernel_for<true>(conv, variant) : kernel_for<false>(conv, variant),
                          {conv, grid}, grid.threads());
}

void offer_direct(const Convolution& conv, bool /*half*/, const Capabilities& device,
                  std::vector<RatedVariant>& variants) {
  const float terms = static_cast<float>(conv.taps()) * conv.input.channels / conv.groups;
  const float threads = RunGrid(conv.input.batch, conv.height, conv.width, conv.channels).threads();
  const float waves = 1 + threads / (512 * device.multiprocessors);
  variants.push_back({{ConvVariant::Kernel::Direct}, 4 + 0.15F * terms * waves});
}

void offer_depthwise(const Convolution& conv, bool /*half*/, const Capabilities& /*device*/,
                     std::vector<RatedVariant>& variants) {
  if (conv.groups > 1 && conv.groups == conv.channels && conv.groups == conv.input.channels) {
    variants.push_back({{ConvVariant::Kernel::Depthwise}, 2});
  }
}

}  // namespace

const ConvFamily kDirectFamily{"direct", offer_direct, run_layout, launch};
const ConvFamily kDepthwiseFamily{"depthwise", offer_depthwise, run_layout, launch};

}  // namespace tercel::cuda
