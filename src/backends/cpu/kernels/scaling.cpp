// Scales a product's left-hand rows and rounds them to 16 bits: int16 on x86, float16 on Arm.

#include "backends/cpu/kernels/product.hpp"
#include "backends/cpu/kernels/simd.hpp"

namespace tercel::cpu::TERCEL_ISA {
namespace {

/// low * scale and high * scale, rounded to 16 bits, side by side.
HWY_INLINE Ints round_to_pairs(Floats low, Floats high, Floats scale) {
#if HWY_ARCH_ARM_A64
  const Floats factor = scale * splat(1 / kFloat16Unit);
  return Ints(vreinterpretq_s32_f16(vcvt_high_f16_f32(vcvt_f16_f32((low * factor).raw), (high * factor).raw)));
#else
  const hn::Repartition<int16_t, FloatTag> halves;
  // Adding this leaves the nearest integer in the low bits.
  const auto rounded = [&](Floats x) { return hn::BitCast(halves, hn::MulAdd(x, scale, splat(0x1.8p23F))); };
  return hn::BitCast(kInts, hn::ConcatEven(halves, rounded(high), rounded(low)));
#endif
}

/// Calls `use(column, low, high)` for each pair of vectors of a row, with the gains applied.
template <typename Use>
HWY_INLINE void for_each_pair(const Rounding& job, int row, const Use& use) {
  const float* const values = job.rows + (job.row_starts != nullptr ? job.row_starts[row] : row * job.pitch);
  const auto gained = [&](int column, const auto& access) {
    return access.load(values + column) * load(job.gains + column);
  };
  int column = 0;
  for (; column + 2 * kLanes <= job.columns; column += 2 * kLanes) {
    use(column, gained(column, Whole{}), gained(column + kLanes, Whole{}));
  }
  if (const int left = job.columns - column; left > 0) {
    use(column, gained(column, Part(left)), left > kLanes ? gained(column + kLanes, Part(left - kLanes)) : zeros());
  }
}

}  // namespace

// A row with a NaN or an infinity gets such a scale, and so do all its products.
HWY_FLATTEN void round_rows(const Rounding& rounding) {
  const Rounding job = rounding;  // A copy, which the stores cannot alias.
  for (int first = 0; first < job.count; first += kLanes) {
    const int count = HWY_MIN(kLanes, job.count - first);
    Floats squares[kLanes];
    for (int row = 0; row < kLanes; ++row) {
      Floats even = zeros();
      Floats odd = zeros();
      if (row < count) {
        for_each_pair(job, first + row, [&](int /*column*/, Floats low, Floats high) {
          even = hn::MulAdd(low, low, even);
          odd = hn::MulAdd(high, high, odd);
        });
      }
      squares[row] = even + odd;
    }
    // The least norm stands in for squares that underflowed.
    const Floats norms = hn::Sqrt(sums_of(squares) + splat(0x1p-110F));
    Part(count).store(norms * splat(1 / kRowNorm), job.scales + first);
    float factors[kLanes];
    store(splat(kRowNorm) / norms, factors);
    for (int row = 0; row < count; ++row) {
      int32_t* const words = static_cast<int32_t*>(job.words) + (first + row) * job.words_pitch;
      const Floats factor = splat(factors[row]);
      for_each_pair(job, first + row, [&](int column, Floats low, Floats high) {
        hn::StoreU(round_to_pairs(low, high, factor), kInts, words + column / 2);
      });
    }
  }
}

HWY_FLATTEN float round_window(float* window, ptrdiff_t rows, ptrdiff_t columns, const float* gains,
                               int pairs_per_sum) {
  const auto for_each_gained = [&](const auto& use) {
    for (ptrdiff_t start = 0; start < rows * columns; start += columns) {
      for (ptrdiff_t i = 0; i < columns; i += 2 * kLanes) {
        use(start + i, load(window + start + i) * load(gains + i),
            load(window + start + i + kLanes) * load(gains + i + kLanes));
      }
    }
  };
  Floats squares[kLanes];
  int pending = 0;
  Floats most = splat(0x1p-110F);
  const auto flush = [&] {
    for (; pending < kLanes; ++pending) squares[pending] = zeros();
    most = greatest(most, sums_of(squares));
    pending = 0;
  };
  for_each_gained([&](ptrdiff_t /*index*/, Floats low, Floats high) {
    squares[pending] = hn::MulAdd(low, low, high * high);
    if (++pending == kLanes) flush();
  });
  flush();
  TERCEL_UNROLL for (int round = 1; round < kLanes; round *= 2) {
    most = greatest(hn::ConcatEven(kFloats, most, most), hn::ConcatOdd(kFloats, most, most));
  }
  const Floats norm = hn::Sqrt(most * splat(static_cast<float>(pairs_per_sum)));
  const Floats factor = splat(kRowNorm) / norm;
  for_each_gained([&](ptrdiff_t index, Floats low, Floats high) {
    store(hn::BitCast(kFloats, round_to_pairs(low, high, factor)), window + index / 2);
  });
  window[rows * columns / 2] = 0;  // A last word may reach here, and even a zero weight would keep a NaN.
  return hn::GetLane(norm) / kRowNorm;
}

}  // namespace tercel::cpu::TERCEL_ISA
