#include "backends/cpu/kernels/sampling.hpp"

#include "backends/cpu/kernels/simd.hpp"

namespace tercel::cpu::TERCEL_ISA {
namespace {

/// Folds the taps of each pixel with `add(result, value, weight)`, for kVectors of channels from `channel` on.
template <int kVectors, typename Access, typename Add>
HWY_INLINE void resample_pixel(const ResampledRow& job, int x, ptrdiff_t channel, const Access& access, float start,
                               const Add& add) {
  Floats results[kVectors];
  TERCEL_UNROLL for (Floats& result : results) result = splat(start);
  for (int r = job.rows.starts[job.row]; r < job.rows.starts[job.row + 1]; ++r) {
    const float* const row = job.image + job.rows.sources[r] * job.row_stride + channel;
    for (int c = job.columns.starts[x]; c < job.columns.starts[x + 1]; ++c) {
      const float* const pixel = row + job.columns.sources[c] * job.pitch;
      const Floats weight = splat(job.rows.weights[r] * job.columns.weights[c]);
      TERCEL_UNROLL for (int v = 0; v < kVectors; ++v) results[v] =
          add(results[v], access.load(pixel + v * kLanes), weight);
    }
  }
  TERCEL_UNROLL for (int v = 0; v < kVectors; ++v) {
    access.store(results[v], job.output + x * job.output_pitch + channel + v * kLanes);
  }
}

template <typename Add>
HWY_INLINE void resample_pixels(const ResampledRow& job, float start, const Add& add) {
  constexpr int kWide = 4;
  const int wide = job.channels / (kWide * kLanes) * kWide * kLanes;
  for (int x = 0; x < job.output_width; ++x) {
    for (int channel = 0; channel < wide; channel += kWide * kLanes)
      resample_pixel<kWide>(job, x, channel, Whole{}, start, add);
    for_each_vector(job.channels - wide, [&](ptrdiff_t channel, const auto& access) {
      resample_pixel<1>(job, x, wide + channel, access, start, add);
    });
  }
}

}  // namespace

HWY_FLATTEN void resample(const ResampledRow& row) {
  const ResampledRow job = row;  // A copy, which the stores cannot alias.
  if (job.maximum) {
    resample_pixels(job, -kInfinity,
                    [](Floats peak, Floats value, Floats /*weight*/) { return greatest(peak, value); });
  } else {
    resample_pixels(job, 0, [](Floats sum, Floats value, Floats weight) { return hn::MulAdd(value, weight, sum); });
  }
}

HWY_FLATTEN void blend_pixels(const float* const (&pixels)[4], const float (&weights)[4], int channels, float* to) {
  for_each_vector(channels, [&](ptrdiff_t channel, const auto& access) {
    Floats sum = zeros();
    TERCEL_UNROLL for (int i = 0; i < 4; ++i) {
      if (pixels[i] != nullptr) sum = hn::MulAdd(access.load(pixels[i] + channel), splat(weights[i]), sum);
    }
    access.store(sum, to + channel);
  });
}

HWY_FLATTEN void correlate(const float* pixel, const float* others, const int* offsets, int count, int channels,
                           float* to) {
  const Floats scale = splat(1.0F / static_cast<float>(channels));
  for_each_vector(count, [&](ptrdiff_t first, const auto& results) {
    Floats sums[kLanes];
    TERCEL_UNROLL for (Floats& sum : sums) sum = zeros();
    for_each_vector(channels, [&](ptrdiff_t channel, const auto& access) {
      const Floats own = access.load(pixel + channel);
      TERCEL_UNROLL for (int i = 0; i < kLanes; ++i) {
        if (offsets[first + i] >= 0)
          sums[i] = hn::MulAdd(own, access.load(others + channel + offsets[first + i]), sums[i]);
      }
    });
    results.store(sums_of(sums) * scale, to + first);
  });
}

HWY_FLATTEN void blend_rows(const uint8_t* upper, const uint8_t* lower, float weight, int count, float* to) {
  const auto levels = [](const uint8_t* bytes) {
    return hn::ConvertTo(kFloats, hn::PromoteTo(kInts, hn::LoadU(hn::Rebind<uint8_t, FloatTag>(), bytes)));
  };
  int i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    const Floats first = levels(upper + i);
    store(hn::MulAdd(levels(lower + i) - first, splat(weight), first), to + i);
  }
  for (; i < count; ++i) to[i] = static_cast<float>(upper[i]) + weight * static_cast<float>(lower[i] - upper[i]);
}

HWY_FLATTEN void sample_row(const RowSamples& samples, const float* row, float* to) {
  const RowSamples job = samples;
  for_each_vector(job.count, [&](ptrdiff_t i, const auto& access) {
    const auto read = [&](const int* positions) {
      if (job.windows == nullptr) return hn::GatherIndex(kFloats, row, hn::LoadU(kInts, positions + i));
      // A few loads and permutations are several times as fast as a gather.
      const int start = job.windows[i / kLanes];
      const Ints within = hn::LoadU(kInts, positions + i) - hn::Set(kInts, start);
      const auto lanes = hn::IndicesFromVec(kFloats, within & hn::Set(kInts, kLanes - 1));
      Floats values = hn::TableLookupLanes(load(row + start), lanes);
      TERCEL_UNROLL for (int v = 1; v < kWindowVectors; ++v) {
        const auto later = hn::RebindMask(kFloats, within > hn::Set(kInts, v * kLanes - 1));
        values = hn::IfThenElse(later, hn::TableLookupLanes(load(row + start + v * kLanes), lanes), values);
      }
      return values;
    };
    const Floats first = read(job.firsts);
    const Floats level = hn::MulAdd(read(job.seconds) - first, load(job.weights + i), first);
    access.store(hn::MulAdd(level, load(job.scales + i), load(job.offsets + i)), to + i);
  });
}

}  // namespace tercel::cpu::TERCEL_ISA
