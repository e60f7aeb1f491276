#pragma once

#include "graph/operator.hpp"

namespace tercel {

/// (a [...,M,K], b [...,K,N]) of one rank; leading dimensions of size 1 are broadcast.
struct MatMul {
  static std::string_view name() { return "MatMul"; }
  static std::string attributes() { return {}; }
  static Types infer(const Types& inputs);
  static void evaluate(const Evaluation& evaluation);
  static int64_t flops(const Types& inputs, const Types& outputs);
};

/// The determinants of square matrices [...,M,M].
struct Determinant {
  static std::string_view name() { return "Determinant"; }
  static std::string attributes() { return {}; }
  static Types infer(const Types& inputs);
  static void evaluate(const Evaluation& evaluation);
};

}  // namespace tercel
