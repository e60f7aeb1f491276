// Products of rows and columns that were scaled and rounded to float16, of which Armv8.2 multiplies twice as many at
// once. Its sums are float16 too, and their error grows with their length, so each is soon added to one of float32.

#include "backends/cpu/kernels/kernels.hpp"
#include "backends/cpu/kernels/product_integer.hpp"

namespace tercel::cpu::TERCEL_ISA {

RoundRows round_rows;
RoundWindow round_window;

namespace {

struct Float16Arithmetic : ScaledSums<true> {
  using Element = uint16_t;
  using Vector = Floats;
  static constexpr int kPerWord = 2;
  static constexpr int kSpareRegisters = kRegisters / 2;  // For the short sums.
};

/// A tile's sums over a few words. A column has two lanes: one for the first terms of its words, one for the second.
template <int kRows, int kVectors>
struct ShortSums {
  float16x8_t sums[kRows][kVectors];

  template <bool kFirst>
  HWY_INLINE void add_word(const uint16_t* const (&left)[kRows], ptrdiff_t k, const int32_t*& panel) {
    float16x8_t weights[kVectors];
    TERCEL_UNROLL for (int v = 0; v < kVectors; ++v) weights[v] = vreinterpretq_f16_s32(vld1q_s32(panel + v * kLanes));
    panel += kVectors * kLanes;
    TERCEL_UNROLL for (int r = 0; r < kRows; ++r) {
      const float16x8_t pair = vreinterpretq_f16_s32(broadcast_word(left[r] + k).raw);
      TERCEL_UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] =
          kFirst ? vmulq_f16(pair, weights[v]) : vfmaq_f16(sums[r][v], pair, weights[v]);
    }
  }

  HWY_INLINE void add_to(Floats (&totals)[kRows][kVectors]) const {
    TERCEL_UNROLL for (int i = 0; i < kRows * kVectors; i += 2) {
      const int next = HWY_MIN(i + 1, kRows * kVectors - 1);
      const float16x8_t both = vpaddq_f16(sums[i / kVectors][i % kVectors], sums[next / kVectors][next % kVectors]);
      totals[i / kVectors][i % kVectors] += Floats(vcvt_f32_f16(vget_low_f16(both)));
      if (next > i) totals[next / kVectors][next % kVectors] += Floats(vcvt_high_f32_f16(both));
    }
  }
};

}  // namespace

template <>
template <int kRows, int kVectors>
void ProductTiles<Float16Arithmetic>::sum_tile(const Product& product, int row, Stream (&streams)[2],
                                               Floats (&sums)[kRows][kVectors]) {
  const uint16_t* left[kRows];
  TERCEL_UNROLL for (int r = 0; r < kRows; ++r) {
    left[r] = left_row(product, row + r);
    TERCEL_UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] = zeros();
  }
  const auto* panel = static_cast<const int32_t*>(product.panel);
  for (int run = 0; run < product.run_count; ++run) {
    ptrdiff_t k = product.runs != nullptr ? product.runs[run] : 0;
    for (const ptrdiff_t end = k + ptrdiff_t{product.depth} * kPerWord; k < end;) {
      for (Stream& stream : streams) prefetch(stream.next += stream.step);
      const ptrdiff_t stop = HWY_MIN(end, k + kFloat16Words * kPerWord);
      ShortSums<kRows, kVectors> recent;
      recent.template add_word<true>(left, k, panel);
      for (k += kPerWord; k < stop; k += kPerWord) recent.template add_word<false>(left, k, panel);
      recent.add_to(sums);
    }
  }
}

Kernels make_float16_kernels(bool dot_products) {
  Kernels kernels = make_kernels(dot_products);
  kernels.multiply_float16 = ProductTiles<Float16Arithmetic>::multiply;
  kernels.round_rows = round_rows;
  kernels.round_window = round_window;
  return kernels;
}

}  // namespace tercel::cpu::TERCEL_ISA
