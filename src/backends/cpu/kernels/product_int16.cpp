// Products of rows and columns that were scaled and rounded to int16. x86 multiplies twice as many of those at once.

#include "backends/cpu/kernels/product_tiles.hpp"

namespace tercel::cpu::TERCEL_ISA {
namespace {

struct Int16Arithmetic {
  using Word = int32_t;
  using Vector = Ints;
  static constexpr int kSpareRegisters = 2;

  static Ints start(const Product& /*product*/, int /*column*/) { return hn::Zero(kInts); }
  static Ints load(const int32_t* words) { return hn::LoadU(kInts, words); }
  static Ints broadcast(const int32_t* word) { return hn::Set(kInts, *word); }

  /// Highway has no dot product of pairs. In assembly, because GCC 12 copies the intrinsic's sum around each use.
  static void add_product(Ints& sum, Ints left, Ints right) {
    auto result = sum.raw;
#if HWY_TARGET == HWY_AVX3
    asm("vpdpwssd %2, %1, %0" : "+v"(result) : "v"(left.raw), "v"(right.raw));
#else
    asm("vpaddd %1, %0, %0" : "+x"(result) : "x"(_mm256_madd_epi16(left.raw, right.raw)));
#endif
    sum = Ints{result};
  }

  template <int kRows, int kVectors>
  static void to_floats(const Product& product, int row, const Ints (&sums)[kRows][kVectors],
                        Floats (&results)[kRows][kVectors]) {
    TERCEL_UNROLL for (int v = 0; v < kVectors; ++v) {
      const Floats column_scale = Whole::load(product.column_scales + v * kLanes);
      const Floats bias = product.bias != nullptr ? Whole::load(product.bias + v * kLanes) : zeros();
      TERCEL_UNROLL for (int r = 0; r < kRows; ++r) {
        const Floats row_scale = splat(product.row_scales[(row + r) * product.row_scales_pitch]);
        results[r][v] = hn::MulAdd(hn::ConvertTo(kFloats, sums[r][v]) * column_scale, row_scale, bias);
      }
    }
  }
};

/// low * scale and high * scale, rounded, side by side as int16.
HWY_INLINE Ints round_to_int16(Floats low, Floats high, Floats scale) {
  const hn::Repartition<int16_t, FloatTag> halves;
  // Adding this leaves the nearest integer in the low bits.
  const auto rounded = [&](Floats x) { return hn::BitCast(halves, hn::MulAdd(x, scale, splat(0x1.8p23F))); };
  return hn::BitCast(kInts, hn::ConcatEven(halves, rounded(high), rounded(low)));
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
        hn::StoreU(round_to_int16(low, high, factor), kInts, words + column / 2);
      });
    }
  }
}

void multiply_int16(const Product& product) { ProductTiles<Int16Arithmetic>::multiply(product); }

}  // namespace tercel::cpu::TERCEL_ISA
