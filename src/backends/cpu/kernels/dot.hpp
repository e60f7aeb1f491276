#pragma once

// Integer multiply-adds into 32-bit lanes, which Highway 1.0.3 lacks. None saturates. With `kFused`, they use the
// processor's dot-product instructions: VNNI on x86, SDOT on Arm. Those are in assembly, so that they need no compiler
// flag, and because GCC 12 copies an intrinsic's sum around each use.

#include "backends/cpu/kernels/simd.hpp"

namespace tercel::cpu::TERCEL_ISA {

inline constexpr bool kMayFuse = HWY_TARGET != HWY_SSSE3;

#if HWY_ARCH_X86

#if HWY_TARGET == HWY_AVX3
#define TERCEL_VNNI(name) name " %2, %1, %0" : "+v"(result) : "v"(left.raw), "v"(right.raw)
#else
#define TERCEL_VNNI(name) "%{vex%} " name " %2, %1, %0" : "+x"(result) : "x"(left.raw), "x"(right.raw)
#endif

/// sum += the products of each lane's two int16.
template <bool kFused>
HWY_INLINE void add_pair_products(Ints& sum, Ints left, Ints right) {
  auto result = sum.raw;
  if constexpr (kFused) {
    asm(TERCEL_VNNI("vpdpwssd"));
  } else {
#if HWY_TARGET == HWY_AVX3
    asm("vpaddd %1, %0, %0" : "+v"(result) : "v"(_mm512_madd_epi16(left.raw, right.raw)));
#elif HWY_TARGET == HWY_AVX2
    asm("vpaddd %1, %0, %0" : "+x"(result) : "x"(_mm256_madd_epi16(left.raw, right.raw)));
#else
    result = _mm_add_epi32(result, _mm_madd_epi16(left.raw, right.raw));
#endif
  }
  sum = Ints{result};
}

/// sum += left * right, for a `left` from 0 to 255 and a `right` from -128 to 127.
template <bool kFused>
HWY_INLINE void add_product(Ints& sum, Ints left, Ints right) {
  add_pair_products<kFused>(sum, left, right);
}

/// What add_quad_products() takes from its left bytes.
inline constexpr int kQuadCentre = 0;
HWY_INLINE Ints quad_operand(Ints bytes) { return bytes; }

/// sum += the products of each lane's four bytes: unsigned on the left, signed on the right.
HWY_INLINE void add_quad_products(Ints& sum, Ints left, Ints right) {
  auto result = sum.raw;
  asm(TERCEL_VNNI("vpdpbusd"));
  sum = Ints{result};
}

#undef TERCEL_VNNI

/// What add_pair_products() wants on its right, given pairs as they lie in memory.
HWY_INLINE Ints pair_operand(Ints pairs) { return pairs; }

#else

HWY_INLINE Ints pair_operand(Ints pairs) {
  const int16x8_t halves = vreinterpretq_s16_s32(pairs.raw);
  return Ints(vreinterpretq_s32_s16(
      vcombine_s16(vget_low_s16(vuzp1q_s16(halves, halves)), vget_low_s16(vuzp2q_s16(halves, halves)))));
}

/// All lanes of `left` hold the same pair.
template <bool kFused>
HWY_INLINE void add_pair_products(Ints& sum, Ints left, Ints right) {
  const int16x8_t pair = vreinterpretq_s16_s32(left.raw);
  const int16x8_t halves = vreinterpretq_s16_s32(right.raw);
  sum = Ints(vmlal_high_laneq_s16(vmlal_laneq_s16(sum.raw, vget_low_s16(halves), pair, 0), halves, pair, 1));
}

template <bool kFused>
HWY_INLINE void add_product(Ints& sum, Ints left, Ints right) {
  sum = Ints(vmlaq_s32(sum.raw, left.raw, right.raw));
}

// SDOT has no form with mixed signs.
inline constexpr int kQuadCentre = 128;
HWY_INLINE Ints quad_operand(Ints bytes) { return bytes ^ hn::Set(kInts, static_cast<int32_t>(0x80808080U)); }

HWY_INLINE void add_quad_products(Ints& sum, Ints left, Ints right) {
  int32x4_t result = sum.raw;
  asm(".arch armv8.2-a+dotprod\n sdot %0.4s, %1.16b, %2.16b" : "+w"(result) : "w"(left.raw), "w"(right.raw));
  sum = Ints(result);
}

#endif

}  // namespace tercel::cpu::TERCEL_ISA
