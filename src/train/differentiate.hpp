#pragma once

#include <vector>

#include "ops/expr.hpp"

namespace tercel::train {

/// Adds to the graph the gradient of sum(seed * result) by each of `variables`. The new nodes are named after those
/// that they differentiate, with kGradientSuffix. Throws, naming the node, where an operator has no gradient.
std::vector<Expr> differentiate(const Expr& result, const Expr& seed, const Values& variables);

inline constexpr std::string_view kGradientSuffix = "/gradient";

}  // namespace tercel::train
