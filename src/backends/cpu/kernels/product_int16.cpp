// Products of rows and columns that were scaled and rounded to int16. x86 multiplies twice as many of those at once.

#include "backends/cpu/kernels/product_integer.hpp"

namespace tercel::cpu::TERCEL_ISA {
namespace {

template <bool kFused>
struct Int16Arithmetic : IntegerSums<true> {
  using Element = int16_t;
  static constexpr int kPerWord = 2;

  static Ints load(const int32_t* words) { return hn::LoadU(kInts, words); }
  static Ints broadcast(const int16_t* pair) { return broadcast_word(pair); }
  static void add_product(Ints& sum, Ints left, Ints right) { add_pair_products<kFused>(sum, left, right); }
};

}  // namespace

Multiply* multiply_int16(bool fused) {
  // AVX-512 without VNNI multiplies pairs no faster than floats.
  if constexpr (HWY_TARGET == HWY_AVX3) {
    return fused ? ProductTiles<Int16Arithmetic<true>>::multiply : nullptr;
  } else {
    return fused ? ProductTiles<Int16Arithmetic<true>>::multiply : ProductTiles<Int16Arithmetic<false>>::multiply;
  }
}

}  // namespace tercel::cpu::TERCEL_ISA
