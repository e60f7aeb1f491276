#pragma once

#include "graph/operator.hpp"
#include "ops/sample.hpp"

namespace tercel {

/// (the other operand, gradient of the volume): a cost volume's gradient by its first operand, or its second.
struct CostVolumeGradient {
  int64_t radius = 4;
  bool by_second = false;

  static std::string_view name() { return "CostVolumeGradient"; }
  [[nodiscard]] std::string attributes() const;
  [[nodiscard]] Types infer(const Types& inputs) const;
  void evaluate(const Evaluation& evaluation) const;
  static int64_t flops(const Types& inputs, const Types& outputs);
};

/// (features, flow, gradient of the output): a warp's gradient by the features, or by the flow.
struct WarpGradient {
  Warp warp;
  bool by_flow = false;

  static std::string_view name() { return "WarpGradient"; }
  [[nodiscard]] std::string attributes() const;
  [[nodiscard]] Types infer(const Types& inputs) const;
  void evaluate(const Evaluation& evaluation) const;
};

}  // namespace tercel
