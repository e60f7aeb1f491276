#pragma once

#include "backends/cpu/kernels/dot.hpp"
#include "backends/cpu/kernels/product_tiles.hpp"

namespace tercel::cpu::TERCEL_ISA {

HWY_INLINE Ints broadcast_word(const void* address) {
#if HWY_ARCH_ARM_A64
  // GCC would load and then duplicate, which takes a multiplication's slot.
  int32x4_t words;
  asm("ld1r {%0.4s}, %1" : "=w"(words) : "Q"(*static_cast<const char (*)[4]>(address)));
  return Ints(words);
#else
  int32_t word = 0;
  std::memcpy(&word, address, sizeof word);
  return hn::Set(kInts, word);
#endif
}

HWY_INLINE Floats as_floats(Floats sums) { return sums; }
HWY_INLINE Floats as_floats(Ints sums) { return hn::ConvertTo(kFloats, sums); }

/// What the arithmetics of ProductTiles on scaled operands have in common.
template <bool kScalesRows>
struct ScaledSums {
  template <typename Sum, int kRows, int kVectors>
  static void to_floats(const Product& product, int row, const Sum (&sums)[kRows][kVectors],
                        Floats (&results)[kRows][kVectors]) {
    TERCEL_UNROLL for (int v = 0; v < kVectors; ++v) {
      const Floats column_scale = load(product.column_scales + v * kLanes);
      const Floats bias = product.bias != nullptr ? load(product.bias + v * kLanes) : zeros();
      TERCEL_UNROLL for (int r = 0; r < kRows; ++r) {
        const Floats sum = as_floats(sums[r][v]);
        if constexpr (kScalesRows) {
          results[r][v] =
              hn::MulAdd(sum * column_scale, splat(product.row_scales[(row + r) * product.row_scales_pitch]), bias);
        } else {
          results[r][v] = hn::MulAdd(sum, column_scale, bias);
        }
      }
    }
  }
};

template <bool kScalesRows>
struct IntegerSums : ScaledSums<kScalesRows> {
  using Word = int32_t;
  using Vector = Ints;
  static constexpr int kSpareRegisters = 2;

  static Ints start(const Product& /*product*/, int /*column*/) { return hn::Zero(kInts); }
};

}  // namespace tercel::cpu::TERCEL_ISA
