// Products of unsigned bytes and signed weights, summed exactly in 32 bits.

#include "backends/cpu/kernels/product_integer.hpp"

namespace tercel::cpu::TERCEL_ISA {
namespace {

struct Quads : IntegerSums<false> {
  using Element = uint8_t;
  static constexpr int kPerWord = 4;

  static Ints load(const int32_t* words) { return hn::LoadU(kInts, words); }
  static Ints broadcast(const uint8_t* bytes) { return quad_operand(broadcast_word(bytes)); }
  static void add_product(Ints& sum, Ints left, Ints right) { add_quad_products(sum, left, right); }
};

/// Without dot products, x86 has a multiply-add of bytes only with saturation, so bytes are widened to int16.
struct Pairs : IntegerSums<false> {
  using Element = uint8_t;
  static constexpr int kPerWord = 2;

  static Ints load(const int32_t* words) { return pair_operand(hn::LoadU(kInts, words)); }
  static Ints broadcast(const uint8_t* bytes) {
    const hn::Repartition<int16_t, IntTag> halves;
    const hn::Rebind<uint8_t, decltype(halves)> narrow;
    uint16_t pair = 0;
    std::memcpy(&pair, bytes, sizeof pair);
    const auto pairs = hn::Set(hn::Repartition<uint16_t, decltype(narrow)>(), pair);
    return hn::BitCast(kInts, hn::PromoteTo(halves, hn::BitCast(narrow, pairs)));
  }
  static void add_product(Ints& sum, Ints left, Ints right) { add_pair_products<false>(sum, left, right); }
};

}  // namespace

ByteProduct multiply_bytes(bool fused) {
  if constexpr (kMayFuse) {
    if (fused) return {ProductTiles<Quads>::multiply, Quads::kPerWord, kQuadCentre};
  }
  return {ProductTiles<Pairs>::multiply, Pairs::kPerWord, 0};
}

}  // namespace tercel::cpu::TERCEL_ISA
