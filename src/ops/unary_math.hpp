#pragma once

#include <cmath>
#include <cstdint>

#include "base/host_device.hpp"

namespace tercel {

enum class UnaryKind : uint8_t {
  // Activations.
  Identity,
  Relu,
  LeakyRelu,    ///< The slope is alpha.
  Clip,         ///< To [alpha, beta].
  HardSigmoid,  ///< alpha x + beta, clipped to [0, 1].
  HardSwish,    ///< x HardSigmoid(x).
  Sigmoid,
  Tanh,
  Silu,
  Mish,
  Gelu,
  GeluTanh,
  Elu,  ///< alpha (exp(x) - 1) below zero.
  Softplus,
  // The rest of arithmetic.
  Abs,
  Neg,
  Sign,
  Floor,
  Ceil,
  Round,  ///< Halves to even.
  Sqrt,
  Exp,
  Log,
  Erf,
  Sin,
  Cos,
  Tan,
  Asin,
  Acos,
  Atan,
  Sinh,
  Cosh,
  Asinh,
  Acosh,
  Atanh,
  Expm1,
  Log1p,
  ReplaceNan,  ///< By alpha.
};

/// Keeps NaN. `high` wins where the bounds cross.
template <typename Real>
TERCEL_HOST_DEVICE Real clip(Real x, Real low, Real high) {
  const Real raised = x < low ? low : x;
  return raised > high ? high : raised;
}

template <typename Real>
TERCEL_HOST_DEVICE Real sigmoid(Real x) {
  return 1 / (1 + std::exp(-x));
}

/// log(1 + exp(x)), in a form that cannot overflow.
template <typename Real>
TERCEL_HOST_DEVICE Real softplus(Real x) {
  return (x > 0 ? x : 0) + std::log1p(std::exp(-std::abs(x)));
}

/// The definition of each kind. NaN gives NaN.
template <typename Real>
TERCEL_HOST_DEVICE Real unary(UnaryKind kind, Real alpha, Real beta, Real x) {
  switch (kind) {
    case UnaryKind::Identity: return x;
    case UnaryKind::Relu: return x < 0 ? 0 : x;
    case UnaryKind::LeakyRelu: return x < 0 ? alpha * x : x;
    case UnaryKind::Clip: return clip(x, alpha, beta);
    case UnaryKind::HardSigmoid: return clip<Real>(alpha * x + beta, 0, 1);
    case UnaryKind::HardSwish: return x * clip<Real>(alpha * x + beta, 0, 1);
    case UnaryKind::Sigmoid: return sigmoid(x);
    case UnaryKind::Tanh: return std::tanh(x);
    case UnaryKind::Silu: return x * sigmoid(x);
    case UnaryKind::Mish: return x * std::tanh(softplus(x));
    case UnaryKind::Gelu: return x / 2 * (1 + std::erf(x / std::sqrt(Real{2})));
    case UnaryKind::GeluTanh:
      return x / 2 * (1 + std::tanh(Real(0.7978845608028654) * x * (1 + Real(0.044715) * x * x)));
    case UnaryKind::Elu: return x < 0 ? alpha * std::expm1(x) : x;
    case UnaryKind::Softplus: return softplus(x);
    case UnaryKind::Abs: return std::abs(x);
    case UnaryKind::Neg: return -x;
    case UnaryKind::Sign: return x > 0 ? 1 : (x < 0 ? -1 : x);
    case UnaryKind::Floor: return std::floor(x);
    case UnaryKind::Ceil: return std::ceil(x);
    case UnaryKind::Round: return std::nearbyint(x);
    case UnaryKind::Sqrt: return std::sqrt(x);
    case UnaryKind::Exp: return std::exp(x);
    case UnaryKind::Log: return std::log(x);
    case UnaryKind::Erf: return std::erf(x);
    case UnaryKind::Sin: return std::sin(x);
    case UnaryKind::Cos: return std::cos(x);
    case UnaryKind::Tan: return std::tan(x);
    case UnaryKind::Asin: return std::asin(x);
    case UnaryKind::Acos: return std::acos(x);
    case UnaryKind::Atan: return std::atan(x);
    case UnaryKind::Sinh: return std::sinh(x);
    case UnaryKind::Cosh: return std::cosh(x);
    case UnaryKind::Asinh: return std::asinh(x);
    case UnaryKind::Acosh: return std::acosh(x);
    case UnaryKind::Atanh: return std::atanh(x);
    case UnaryKind::Expm1: return std::expm1(x);
    case UnaryKind::Log1p: return std::log1p(x);
    case UnaryKind::ReplaceNan: return std::isnan(x) ? alpha : x;
  }
  return x;
}

}  // namespace tercel
