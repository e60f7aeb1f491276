#pragma once

#include "graph/operator.hpp"
#include "ops/rounded_math.hpp"

namespace tercel {

/// (a [B,M,K], b [B,K,N]), both Float32: a RoundedProduct. Emulated convolutions and roundings are composed from it.
/// Both factors of each product are numbers of the format, unless one of them is 1.
struct RoundedMatMul {
  FloatFormat format;
  Rounding rounding = Rounding::Nearest;
  uint32_t seed = 0;

  /// Without its pointers.
  [[nodiscard]] RoundedProduct product(const Shape& a, const Shape& b) const {
    return {Rounder(format, rounding), rounding, seed, a[1], a[2], b[2]};
  }

  static std::string_view name() { return "RoundedMatMul"; }
  [[nodiscard]] std::string attributes() const;
  static Types infer(const Types& inputs);
  void evaluate(const Evaluation& evaluation) const;
  static int64_t flops(const Types& inputs, const Types& outputs);
};

}  // namespace tercel
