#pragma once

#include "graph/rewrite.hpp"
#include "ops/elementwise.hpp"
#include "ops/expr.hpp"

/// The rules of simplify(). Each definition opens with its formula.
namespace tercel::passes {

Patch fold_constants(Graph& graph, const Node& node);
Patch merge_views(Graph& graph, const Node& node);
Patch drop_neutral_operations(Graph& graph, const Node& node);
/// Remembers the nodes that it has seen, so each pass needs a new one.
Rule common_subexpressions();

Patch sink_transposes(Graph& graph, const Node& node);

Patch fold_affine_into_conv(Graph& graph, const Node& node);
Patch fold_pad_into_conv(Graph& graph, const Node& node);

Patch recognise_gated_activation(Graph& graph, const Node& node);
Patch recognise_nan_replacement(Graph& graph, const Node& node);
Patch recognise_layer_norm(Graph& graph, const Node& node);
Patch recognise_focus(Graph& graph, const Node& node);
Patch cascade_pools(Graph& graph, const Node& node);
Patch recognise_cost_volume(Graph& graph, const Node& node);
Patch recognise_warp(Graph& graph, const Node& node);

// For matching.

inline bool is_made_by(const Value* value, UnaryKind kind) {
  const auto* op = value->made_by<Unary>();
  return op != nullptr && op->kind == kind;
}

inline bool is_made_by(const Value* value, BinaryKind kind) {
  const auto* op = value->made_by<Binary>();
  return op != nullptr && op->kind == kind;
}

}  // namespace tercel::passes
