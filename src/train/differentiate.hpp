#pragma once

#include <vector>

#include "ops/expr.hpp"

namespace tercel::train {

/// Adds to the graph the gradient of sum(seed * result) by each of `variables`. The new nodes are named after those
/// that they differentiate, with kGradientSuffix. Throws, naming the node, where an operator has no gradient.
std::vector<Expr> differentiate(const Expr& result, const Expr& seed, const Values& variables);

/// Passes its input on, and no gradient back.
struct Detach {
  static std::string_view name() { return "Detach"; }
  static std::string attributes() { return {}; }
  static Types infer(const Types& inputs) { return inputs; }
  static void evaluate(const Evaluation& evaluation);
};

/// No back end has it.
void remove_detachments(Graph& graph);

inline constexpr std::string_view kGradientSuffix = "/gradient";

}  // namespace tercel::train
