#include "backends/cpu/kernels/sampling.hpp"

#include "backends/cpu/kernels/simd.hpp"
#include "ops/image_math.hpp"

namespace tercel::cpu::TERCEL_ISA {
namespace {

/// Folds the taps of each pixel with `add(result, value, weight)`, for kVectors of channels from `channel` on.
template <int kVectors, typename Access, typename Add>
HWY_INLINE void resample_pixel(const ResampledRow& job, int x, ptrdiff_t channel, const Access& access, float start,
                               const Add& add) {
  Floats results[kVectors];
  TERCEL_UNROLL for (Floats& result : results) result = splat(start);
  for (int r = job.rows.starts[job.row]; r < job.rows.starts[job.row + 1]; ++r) {
    const float* const row = static_cast<const float*>(job.image) + job.rows.sources[r] * job.row_stride + channel;
    for (int c = job.columns.starts[x]; c < job.columns.starts[x + 1]; ++c) {
      const float* const pixel = row + job.columns.sources[c] * job.pitch;
      const Floats weight = splat(job.rows.weights[r] * job.columns.weights[c]);
      TERCEL_UNROLL for (int v = 0; v < kVectors; ++v) results[v] =
          add(results[v], access.load(pixel + v * kLanes), weight);
    }
  }
  TERCEL_UNROLL for (int v = 0; v < kVectors; ++v) {
    access.store(results[v], static_cast<float*>(job.output) + x * job.output_pitch + channel + v * kLanes);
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

HWY_FLATTEN void pick_bytes(const ResampledRow& row) {
  const ResampledRow job = row;
  const auto pick = [&](auto tag) {
    const int lanes = static_cast<int>(hn::Lanes(tag));
    for (int x = 0; x < job.output_width; ++x) {
      for (int next = 0; next < job.channels; next += lanes) {
        const int channel = HWY_MIN(next, job.channels - lanes);  // The last vector overlaps the one before it.
        auto peak = hn::Zero(tag);
        for (int r = job.rows.starts[job.row]; r < job.rows.starts[job.row + 1]; ++r) {
          const uint8_t* const line =
              static_cast<const uint8_t*>(job.image) + job.rows.sources[r] * job.row_stride + channel;
          for (int c = job.columns.starts[x]; c < job.columns.starts[x + 1]; ++c) {
            peak = hn::Max(peak, hn::LoadU(tag, line + job.columns.sources[c] * job.pitch));
          }
        }
        hn::StoreU(peak, tag, static_cast<uint8_t*>(job.output) + x * job.output_pitch + channel);
      }
    }
  };
  if (job.channels >= 4 * kLanes) return pick(hn::ScalableTag<uint8_t>());
  job.channels >= kLanes ? pick(kLaneBytes) : pick(hn::CappedTag<uint8_t, 1>());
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

// LinearTap::across() and down(), on vectors.
HWY_FLATTEN void sample_rows(const RowSamples& samples, const uint8_t* upper, const uint8_t* lower, int lower_weight,
                             float* to) {
  const RowSamples job = samples;
  const hn::RebindToUnsigned<IntTag> words;
  const auto all = [](int value) { return hn::Set(kInts, value); };
  for_each_vector(job.count, [&](ptrdiff_t i, const auto& access) {
    // Each lane fetches four bytes, and picks its own from them.
    const auto levels = [&](const uint8_t* row, const int* table) {
      Ints byte = hn::LoadU(kInts, table + i);
      Ints four;
      if (job.windows != nullptr) {  // A load and a permutation are several times as fast as a gather.
        const int start = job.windows[i / kLanes];
        const auto window = [&](int offset) {
          return hn::BitCast(kInts, hn::LoadU(hn::Repartition<uint8_t, IntTag>(), row + start + offset));
        };
        byte = byte - all(start);
#if HWY_TARGET == HWY_AVX3
        four = Ints{_mm512_permutex2var_epi32(window(0).raw, hn::ShiftRight<2>(byte).raw, window(4 * kLanes).raw)};
#else
        four = hn::TableLookupLanes(window(0), hn::IndicesFromVec(kInts, hn::ShiftRight<2>(byte)));
#endif
        byte = byte & all(3);
      } else {
        const Ints start = hn::Min(byte, all(job.row_bytes - 4));
        four = hn::GatherOffset(kInts, reinterpret_cast<const int32_t*>(row), start);
        byte = byte - start;
      }
      return hn::BitCast(kInts, hn::BitCast(words, four) >> hn::BitCast(words, hn::ShiftLeft<3>(byte))) & all(0xFF);
    };
    const Ints weight = hn::LoadU(kInts, job.weights + i);
    const auto share_of = [&](const uint8_t* row, int row_weight) {
      const Ints first = levels(row, job.firsts);
      const Ints across = first * all(LinearTap::kOne) + (levels(row, job.seconds) - first) * weight;
      return hn::ShiftRight<16>(hn::ShiftRight<4>(across) * all(row_weight));
    };
    const Ints level =
        hn::ShiftRight<2>(share_of(upper, LinearTap::kOne - lower_weight) + share_of(lower, lower_weight) + all(2));
    access.store(hn::MulAdd(hn::ConvertTo(kFloats, level), load(job.scales + i), load(job.offsets + i)), to + i);
  });
}

}  // namespace tercel::cpu::TERCEL_ISA
