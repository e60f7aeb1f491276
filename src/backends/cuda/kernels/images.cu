// Pooling, resizing and sampling. A thread computes one run of one output pixel.

#include "backends/cuda/kernels/common.cuh"
#include "backends/cuda/kernels/images.hpp"
#include "ops/binary_math.hpp"
#include "ops/unary_math.hpp"

namespace tercel::cuda {
namespace {

TERCEL_INLINE Run pooled(const Pooling& work, const Pixel& pixel, int channel) {
  const bool maximum = work.row_taps == nullptr;
  Run result = make_run([&](int) { return maximum && !work.input.bytes ? -INFINITY : 0; });
  for (int row = 0; row < work.rows.size; ++row) {
    for (int column = 0; column < work.columns.size; ++column) {
      const Pixel source = tap_source(work.rows, work.columns, pixel, row, column);
      if (!contains(work.input, source)) continue;
      const Run run = load_run(work.input, source, channel);
      result =
          make_run([&](int i) { return maximum ? binary(BinaryKind::Max, result[i], run[i]) : result[i] + run[i]; });
    }
  }
  if (maximum) return result;
  const float scale = 1 / (static_cast<float>(work.row_taps[pixel.y]) * work.column_taps[pixel.x]);
  return make_run([&](int i) { return result[i] * scale; });
}

/// The maximum of a square window of whole float16 runs, with all its loads in flight at once.
template <int Size>
TERCEL_INLINE Run square_maximum(const Pooling& work, const Pixel& pixel, int channel) {
  const __half2 lowest = __float2half2_rn(-INFINITY);
  HalfRun runs[Size * Size];
#pragma unroll
  for (int tap = 0; tap < Size * Size; ++tap) {
    const Pixel source = tap_source(work.rows, work.columns, pixel, tap / Size, tap % Size);
    const __half* address = static_cast<const __half*>(work.input.data) + offset_of(work.input, source, 0) + channel;
    runs[tap] = contains(work.input, source) ? load_halves(address) : HalfRun{{lowest, lowest, lowest, lowest}};
  }
#pragma unroll
  for (int i = kRun / 2; i < Size * Size * kRun / 2; ++i) {
    runs[0].pairs[i % 4] = __hmax2_nan(runs[0].pairs[i % 4], runs[i / 4].pairs[i % 4]);
  }
  return widen(runs[0]);
}

/// The same for bytes.
template <int Size>
TERCEL_INLINE Run square_byte_maximum(const Pooling& work, const Pixel& pixel, int channel) {
  ByteRun peak = {};
#pragma unroll
  for (int tap = 0; tap < Size * Size; ++tap) {
    const Pixel source = tap_source(work.rows, work.columns, pixel, tap / Size, tap % Size);
    const uint8_t* address = static_cast<const uint8_t*>(work.input.data) + offset_of(work.input, source, 0) + channel;
    const ByteRun run = contains(work.input, source) ? load_stored<ByteRun>(address) : ByteRun{};
    peak = {__vmaxu4(peak.x, run.x), __vmaxu4(peak.y, run.y)};
  }
  return widen(peak);
}

template <int Size>
Launch launch_square_maximum(const Pooling& pooling) {
  return pooling.input.bytes ? launch_runs<Pooling, square_byte_maximum<Size>>(pooling)
                             : launch_runs<Pooling, square_maximum<Size>>(pooling);
}

TERCEL_INLINE Run converted(const Conversion& work, const Pixel& pixel, int channel) {
  const AffineRun function(work.function, channel);
  const Run run = load_run(work.input, pixel, channel);
  return work.output.bytes ? function.levels(run) : function(run);
}

TERCEL_INLINE Run resampled(const Resampling& work, const Pixel& pixel, int channel) {
  Run result = {};
  for (int row = pixel.y * work.rows.count; row < (pixel.y + 1) * work.rows.count; ++row) {
    for (int column = pixel.x * work.columns.count; column < (pixel.x + 1) * work.columns.count; ++column) {
      const Pixel source{pixel.image, work.rows.sources[row], work.columns.sources[column]};
      add_scaled(result, load_run(work.input, source, channel), work.rows.weights[row] * work.columns.weights[column]);
    }
  }
  return result;
}

TERCEL_INLINE Run sampled(const Sampling& work, const Pixel& pixel, int channel) {
  const auto coordinate = [&](int axis, float scale, float shift, int own, int size) {
    float position = scale * load(work.points.data, work.points.half, offset_of(work.points, pixel, axis)) + shift;
    if (work.relative) position += own;
    position = work.border ? clip<float>(position, 0, size - 1) : clip<float>(position, -2, size + 1);
    return work.nearest ? nearbyintf(position) : position;
  };
  const float x = coordinate(0, work.scale.x, work.shift.x, pixel.x, work.input.width);
  const float y = coordinate(1, work.scale.y, work.shift.y, pixel.y, work.input.height);
  if (isnan(x + y)) return make_run([](int) { return NAN; });

  Run result = {};
#pragma unroll
  for (int corner = 0; corner < 4; ++corner) {
    const Pixel source{pixel.image, __float2int_rd(y) + corner / 2, __float2int_rd(x) + corner % 2};
    const float weight = (1 - fabsf(source.y - y)) * (1 - fabsf(source.x - x));
    if (weight > 0 && contains(work.input, source)) add_scaled(result, load_run(work.input, source, channel), weight);
  }
  return result;
}

}  // namespace

Launch pool(const Pooling& pooling) {
  const Image& input = pooling.input;
  if (pooling.row_taps == nullptr && input.element_bytes() < 4 && input.aligned && input.channels % kRun == 0 &&
      pooling.rows.size == pooling.columns.size) {
    if (pooling.rows.size == 2) return launch_square_maximum<2>(pooling);
    if (pooling.rows.size == 3) return launch_square_maximum<3>(pooling);
    if (pooling.rows.size == 5) return launch_square_maximum<5>(pooling);
  }
  return launch_runs<Pooling, pooled>(pooling);
}

Launch convert(const Conversion& conversion) { return launch_runs<Conversion, converted>(conversion); }

Launch resample(const Resampling& resampling) { return launch_runs<Resampling, resampled>(resampling); }

Launch sample(const Sampling& sampling) { return launch_runs<Sampling, sampled>(sampling); }

}  // namespace tercel::cuda
