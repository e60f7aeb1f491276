// The derivatives of the functions of one element.

#include <numbers>

#include "base/fail.hpp"
#include "ops/gradients.hpp"
#include "train/gradient_rules.hpp"

namespace tercel::train {
namespace {

Expr one_minus(const Expr& x) { return x.scalar(1) - x; }

/// The derivative of x f(x), given that of f.
Expr product_slope(const Expr& x, const Expr& factor, const Expr& slope) { return factor + x * slope; }

}  // namespace

Expr where_positive(const Expr& dy, const Expr& value) { return dy.apply(Gate{}, value.broadcast(dy.shape())); }

Expr unary_gradient(const Unary& op, const Backward& at) {
  using enum UnaryKind;
  const Expr& dy = at.dy;
  const Expr x = at.x();
  // Where the output tells the slope, the input need not be kept.
  const Expr y = at.y();
  switch (op.kind) {
    case Identity: return dy;
    case Relu: return where_positive(dy, y);
    case LeakyRelu: return dy.apply(Gate{{.outside = op.alpha}}, op.alpha >= 0 ? y : x);
    case Clip: return dy.apply(Gate{{op.alpha, op.beta}}, y);
    case HardSigmoid: return times(dy.apply(Gate{{0, 1}}, y), op.alpha);
    case HardSwish: {
      const Expr factor = x.unary(HardSigmoid, op.alpha, op.beta);
      return dy * factor + times(dy * x, op.alpha).apply(Gate{{0, 1}}, factor);
    }
    case Sigmoid: return dy * y * one_minus(y);
    case Tanh: return dy * one_minus(y * y);
    case Silu: {
      const Expr factor = x.unary(Sigmoid);
      return dy * (factor + y * one_minus(factor));
    }
    case Mish: {
      const Expr factor = x.unary(Softplus).unary(Tanh);
      return dy * product_slope(x, factor, one_minus(factor * factor) * x.unary(Sigmoid));
    }
    case Gelu: {
      const Expr below = times(plus(times(x, 1 / std::numbers::sqrt2).unary(Erf), 1), 0.5);
      const Expr density = times(times(x * x, -0.5).unary(Exp), std::numbers::inv_sqrtpi / std::numbers::sqrt2);
      return dy * product_slope(x, below, density);
    }
    case GeluTanh: {
      // (1 + tanh u) / 2 = sigmoid(2u)
      constexpr double kLinear = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
      constexpr double kCubic = 0.044715 * kLinear;
      const Expr factor = (x * plus(times(x * x, kCubic), kLinear)).unary(Sigmoid);
      return dy * product_slope(x, factor, factor * one_minus(factor) * plus(times(x * x, 3 * kCubic), kLinear));
    }
    case Elu: return where_positive(dy, x) + where_positive(dy * plus(y, op.alpha), x.unary(Neg));
    case Softplus: return dy * x.unary(Sigmoid);
    case Abs: return dy * x.unary(Sign);
    case Neg: return dy.unary(Neg);
    case Sign:
    case Floor:
    case Ceil:
    case Round: return dy.scalar(0).broadcast(x.shape());
    case Sqrt: return dy / (y + y);
    case Exp: return dy * y;
    case Log: return dy / x;
    case Erf: return dy * times((x * x).unary(Neg).unary(Exp), 2 * std::numbers::inv_sqrtpi);
    case Sin: return dy * x.unary(Cos);
    case Cos: return (dy * x.unary(Sin)).unary(Neg);
    case Atan: return dy / plus(x * x, 1);
    case Expm1: return dy * plus(y, 1);
    case Log1p: return dy / plus(x, 1);
    case ReplaceNan: return dy.apply(Gate{{.low = -INFINITY}}, x);
    default: fail("{} has no gradient", op.name());
  }
}

}  // namespace tercel::train
