#pragma once

#include "backends/cpu/kernels/dot.hpp"
#include "backends/cpu/kernels/product_tiles.hpp"

namespace tercel::cpu::TERCEL_ISA {

HWY_INLINE Ints broadcast_word(const void* address) {
  int32_t word = 0;
  std::memcpy(&word, address, sizeof word);
  return hn::Set(kInts, word);
}

/// What the integer arithmetics of ProductTiles have in common.
template <bool kScalesRows>
struct IntegerSums {
  using Word = int32_t;
  using Vector = Ints;
  static constexpr int kSpareRegisters = 2;

  static Ints start(const Product& /*product*/, int /*column*/) { return hn::Zero(kInts); }

  template <int kRows, int kVectors>
  static void to_floats(const Product& product, int row, const Ints (&sums)[kRows][kVectors],
                        Floats (&results)[kRows][kVectors]) {
    TERCEL_UNROLL for (int v = 0; v < kVectors; ++v) {
      const Floats column_scale = load(product.column_scales + v * kLanes);
      const Floats bias = product.bias != nullptr ? load(product.bias + v * kLanes) : zeros();
      TERCEL_UNROLL for (int r = 0; r < kRows; ++r) {
        const Floats sum = hn::ConvertTo(kFloats, sums[r][v]);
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

}  // namespace tercel::cpu::TERCEL_ISA
