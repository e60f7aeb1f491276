#pragma once

// The common activations, in a few instructions each and within a few float32 roundings of their definitions.

#include "backends/cuda/kernels/activation.hpp"
#include "backends/cuda/kernels/common.cuh"

namespace tercel::cuda {

TERCEL_INLINE float fast_exp2(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

TERCEL_INLINE float fast_reciprocal(float x) {
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

/// Keeps a NaN, which fminf and fmaxf would hide.
TERCEL_INLINE float clamp(float x, float low, float high) {
#if __CUDA_ARCH__ >= 800
  asm("max.NaN.f32 %0, %0, %1;\n min.NaN.f32 %0, %0, %2;" : "+f"(x) : "f"(low), "f"(high));
  return x;
#else
  x = x < low ? low : x;
  return x > high ? high : x;
#endif
}

inline constexpr float kLog2E = 1.44269504F;

TERCEL_INLINE float fast_sigmoid(float x) { return fast_reciprocal(1 + fast_exp2(-kLog2E * x)); }

/// tanh(log(1 + e)) = n / (n + 2), where e = exp(x) and n = e (e + 2).
TERCEL_INLINE float fast_mish(float x) {
  const float e = fast_exp2(fminf(kLog2E * x, 30));
  const float n = e * (e + 2);
  return x * (n * fast_reciprocal(n + 2));
}

/// x Phi(x), with the tail of the normal distribution from Abramowitz and Stegun 26.2.17.
TERCEL_INLINE float fast_gelu(float x) {
  const float t = fast_reciprocal(1 + 0.2316419F * fabsf(x));
  const float series =
      t * (0.319381530F + t * (-0.356563782F + t * (1.781477937F + t * (-1.821255978F + t * 1.330274429F))));
  const float tail = 0.39894228F * fast_exp2(-0.5F * kLog2E * x * x) * series;
  return x * (x < 0 ? tail : 1 - tail);
}

template <int Count, typename Function>
TERCEL_INLINE void transform(Run (&runs)[Count], Function function) {
#pragma unroll
  for (Run& run : runs) run = make_run([&](int i) { return function(run[i]); });
}

template <int Count>
TERCEL_INLINE void activate_piecewise(const Activation& activation, Run (&runs)[Count]) {
  if (activation.kind == Activation::Kind::Clamp) {
    transform(runs, [&](float x) { return clamp(x, activation.alpha, activation.beta); });
  } else if (activation.kind == Activation::Kind::Leaky) {
    transform(runs, [&](float x) { return x < 0 ? activation.alpha * x : x; });
  }
}

template <int Count>
TERCEL_INLINE void activate(const Activation& activation, Run (&runs)[Count]) {
  if (activation.kind <= Activation::Kind::Leaky) {
    activate_piecewise(activation, runs);
  } else if (activation.kind == Activation::Kind::Silu) {
    transform(runs, [](float x) { return x * fast_sigmoid(x); });
  } else if (activation.kind == Activation::Kind::Mish) {
    transform(runs, [](float x) { return fast_mish(x); });
  } else if (activation.kind == Activation::Kind::Sigmoid) {
    transform(runs, [](float x) { return fast_sigmoid(x); });
  } else if (activation.kind == Activation::Kind::Gelu) {
    transform(runs, [](float x) { return fast_gelu(x); });
  } else {
    transform(runs, [&](float x) { return x * __saturatef(activation.alpha * x + activation.beta); });
  }
}

}  // namespace tercel::cuda
