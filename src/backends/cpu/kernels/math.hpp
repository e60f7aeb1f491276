#pragma once

#include "backends/cpu/kernels/simd.hpp"

namespace tercel::cpu::TERCEL_ISA {

/// Horner's rule, with the constant term first.
template <typename... Higher>
HWY_INLINE Floats polynomial(Floats x, float constant, Higher... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return splat(constant);
  } else {
    return hn::MulAdd(polynomial(x, higher...), x, splat(constant));
  }
}

/// 2^t = 2^n 2^f, with n an integer and a minimax polynomial for 2^f. The relative error is 2e-7, or 1e-4 if `kRough`.
template <bool kRough = false>
HWY_INLINE Floats exp2(Floats t) {
#if HWY_TARGET == HWY_AVX3
  // f is from 0 to 1, since scalef takes the floor of t itself.
  const Floats f{_mm512_maskz_reduce_ps(0xFFFF, t.raw, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC)};
  const Floats of_fraction =
      kRough ? polynomial(f, 1.0F, 0.695116786F, 0.227644991F, 0.0770670420F)
             : polynomial(f, 1.0F, 0.693151312F, 0.240164450F, 0.0557999131F, 0.00901703032F, 0.00186713007F);
  return Floats{_mm512_maskz_scalef_ps(0xFFFF, of_fraction.raw, t.raw)};
#else
  // Adding this leaves n + 127, the biased exponent, in the low bits. The ends of the range are 0 and infinity.
  const Floats rounder = splat(0x1.8p23F + 127);
  t = clamp(t, splat(-127), splat(128));
  const Floats rounded = t + rounder;
  const Floats power = hn::BitCast(kFloats, hn::ShiftLeft<23>(hn::BitCast(kInts, rounded)));
  const Floats f = t - (rounded - rounder);
  return power * (kRough
                      ? polynomial(f, 1.0F, 0.693282926F, 0.242210968F, 0.0550089311F)
                      : polynomial(f, 1.0F, 0.693146978F, 0.240222421F, 0.0555073374F, 0.00967151264F, 0.00132647272F));
#endif
}

inline constexpr float kLog2E = 1.44269504F;

HWY_INLINE Floats exp(Floats x) { return exp2(x * splat(kLog2E)); }

/// scale / (1 + e^-x)
template <bool kRough = false>
HWY_INLINE Floats scaled_sigmoid(Floats scale, Floats x) {
  return scale / (splat(1) + exp2<kRough>(x * splat(-kLog2E)));
}

/// x tanh(log(1 + e^x)) = x - 2x / (e^x (e^x + 2) + 2), written so that it neither overflows nor cancels.
HWY_INLINE Floats mish(Floats x) {
  const Floats e = exp(at_most(splat(20), x));
  const Floats n = e * (e + splat(2));
  return x * (n / (n + splat(2)));
}

/// The same as it stands. Far below zero it cancels, which leaves an error of 1e-7 x.
HWY_INLINE Floats rough_mish(Floats x) {
  const Floats e = exp2<true>(x * splat(kLog2E));
  return hn::NegMulAdd(splat(2), x / hn::MulAdd(e, e + splat(2), splat(2)), x);
}

/// Abramowitz and Stegun 7.1.26, with an error of 1.5e-7; near zero, where that is too much, Taylor's series.
HWY_INLINE Floats erf(Floats x) {
  const Floats square = x * x;
  const Floats t = splat(1) / hn::MulAdd(hn::Abs(x), splat(0.3275911F), splat(1));
  const Floats tail = t * polynomial(t, 0.254829592F, -0.284496736F, 1.421413741F, -1.453152027F, 1.061405429F);
  const Floats far = hn::CopySign(hn::NegMulAdd(tail, exp2(square * splat(-kLog2E)), splat(1)), x);
  const Floats near = x * polynomial(square, 1.128379167F, -0.376126389F, 0.112837917F, -0.026866171F);
  return hn::IfThenElse(square < splat(0.0625F), near, far);
}

/// 2 sigmoid(2x) - 1; near zero, where that cancels, Taylor's series.
HWY_INLINE Floats tanh(Floats x) {
  const Floats square = x * x;
  const Floats near = x * polynomial(square, 1.0F, -1.0F / 3, 2.0F / 15, -17.0F / 315, 62.0F / 2835);
  return hn::IfThenElse(square < splat(0.0625F), near, scaled_sigmoid(splat(2), x + x) - splat(1));
}

}  // namespace tercel::cpu::TERCEL_ISA
