// Lowering rules for graphs whose weights are inputs.

#include <algorithm>
#include <array>

#include "ops/expr.hpp"
#include "ops/gradients.hpp"
#include "ops/matmul.hpp"
#include "runtime/lowering.hpp"

namespace tercel::lowering {
namespace {

bool is_piecewise_linear(const Node& node) {
  return node.as<Unary>() != nullptr && node.as<Unary>()->kind <= UnaryKind::Clip;
}

Patch make_variable(Graph& graph, const Node& node) {
  const auto* conv = node.as<Conv>();
  if (conv == nullptr || conv->window.size() != 2 || node.output()->type != DataType::Float32) return {};
  return replace(node, graph.add(FusedConv{.conv = *conv, .variable = true}, node.inputs));
}

/// The Dense that makes `value` for its one reader, if its epilogue is still open.
const Dense* open_dense(const Value* value) {
  const Dense* dense = value->made_by<Dense>();
  return dense != nullptr && value->has_one_use() && dense->activation == Unary{} && !dense->gate ? dense : nullptr;
}

Patch absorb_into_dense(Graph& graph, const Node& node) {
  if (node.as<MatMul>() != nullptr && node.output()->rank() == 2 && node.output()->type == DataType::Float32) {
    const Expr a(graph, node.inputs[0]);
    return replace(node, a.apply(Dense{}, node.inputs[1], a.scalar(0).broadcast({1, node.output()->shape[1]})));
  }
  const auto extended = [&](const Value* product, const Dense& op, const Value* bias, const Value* gated = nullptr) {
    graph.set_name(product->producer->name);
    Values inputs{product->operand(0), product->operand(1), bias};
    if (gated != nullptr) inputs.push_back(gated);
    return replace(node, graph.add(op, inputs));
  };
  for (const auto& [product, addend] : operand_orders(&node, BinaryKind::Add)) {
    if (open_dense(product) != nullptr && uniform_value(product->operand(2)) == 0 &&
        addend->shape == product->operand(2)->shape) {
      return extended(product, {}, addend);
    }
  }
  if (node.inputs.empty() || open_dense(node.inputs[0]) == nullptr) return {};
  const Value* product = node.inputs[0];
  if (const auto* gate = node.as<Gate>())
    return extended(product, {.gate = *gate}, product->operand(2), node.inputs[1]);
  return is_piecewise_linear(node) ? extended(product, {*node.as<Unary>()}, product->operand(2)) : Patch{};
}

Patch split(Graph& graph, const Node& node) {
  const auto* op = node.as<Reduce>();
  if (op == nullptr || node.output()->type != DataType::Float32) return {};
  const auto gap = std::ranges::adjacent_find(op->axes, [](size_t a, size_t b) { return a + 1 != b; });
  if (gap == op->axes.end()) return {};
  const Expr inner = Expr(graph, node.inputs[0]).reduce(op->kind, {gap + 1, op->axes.end()});
  return replace(node, inner.reduce(op->kind, {op->axes.begin(), gap + 1}));
}

}  // namespace

void fuse_variable_convs(Graph& graph) {
  if (rewrite(graph, std::array{Rule{"variable convolution", make_variable}}) == 0) return;
  // The gradient of any other activation needs its input, which would not be kept.
  const auto fuse = [propose = fuse_conv_epilogue().propose](Graph& edited, const Node& node) {
    return node.as<Unary>() == nullptr || is_piecewise_linear(node) ? propose(edited, node) : Patch{};
  };
  rewrite(graph, std::array{Rule{"convolution epilogue", fuse}});
}

Rule fuse_dense() { return {"dense layer", absorb_into_dense}; }
Rule split_reduction() { return {"split reduction", split}; }

}  // namespace tercel::lowering
