#pragma once

#include "graph/operator.hpp"
#include "ops/elementwise.hpp"

namespace tercel {

/// (first, second), both [N,C,H,W]. With r the radius, output channel (dy + r) * (2r + 1) + (dx + r) is the activation
/// of the mean over channels of first(y, x) * second(y + dy, x + dx), the second being zero outside the image.
struct CostVolume {
  int64_t radius = 4;
  Unary activation;  ///< The identity until lowering fuses one.

  static std::string_view name() { return "CostVolume"; }
  [[nodiscard]] std::string attributes() const;
  [[nodiscard]] Types infer(const Types& inputs) const;
  void evaluate(const Evaluation& evaluation) const;
  static int64_t flops(const Types& inputs, const Types& outputs);
};

}  // namespace tercel
