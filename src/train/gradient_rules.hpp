#pragma once

#include "ops/elementwise.hpp"
#include "ops/expr.hpp"

namespace tercel::train {

/// A node, one of its inputs, and the gradient by its first output.
struct Backward {
  const Node& node;
  size_t index;
  Expr dy;

  [[nodiscard]] Expr operand(size_t other) const { return {dy.graph(), node.inputs[other]}; }
  [[nodiscard]] Expr x() const { return operand(index); }
  [[nodiscard]] Expr y() const { return {dy.graph(), node.output()}; }
};

/// The gradient by that input. Rules for two inputs may add equal nodes, which simplify() merges.
Expr gradient_by_input(const Backward& at);

Expr unary_gradient(const Unary& op, const Backward& at);

/// `dy` where `value` is above zero, and zero elsewhere.
Expr where_positive(const Expr& dy, const Expr& value);

}  // namespace tercel::train
