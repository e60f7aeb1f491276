#include <algorithm>
#include <unordered_map>

#include "ops/movement.hpp"
#include "ops/views.hpp"
#include "passes/rules.hpp"

namespace tercel::passes {
namespace {

Patch replace_all(const Node& node, const Values& values) {
  Patch patch;
  for (size_t i = 0; i < values.size(); ++i) patch.emplace_back(node.outputs[i], values[i]);
  return patch;
}

Patch merge_slices(const Node& node, const Expr& inner_result, Slice outer) {
  if (outer.shape == inner_result.shape() && std::ranges::all_of(outer.steps, [](int64_t step) { return step == 1; })) {
    return replace(node, inner_result);
  }
  const auto* inner = inner_result->made_by<Slice>();
  if (inner == nullptr) return {};
  for (size_t axis = 0; axis < outer.shape.size(); ++axis) {
    outer.starts[axis] = inner->starts[axis] + outer.starts[axis] * inner->steps[axis];
    outer.steps[axis] = outer.shape[axis] == 1 ? 1 : outer.steps[axis] * inner->steps[axis];
  }
  return replace(node, inner_result.graph().add(std::move(outer), {inner_result->operand()}));
}

/// x + 0, x - 0, x * 1, x / 1 -> x;  x ^ 2 -> x * x;  x ^ 0.5 -> sqrt(x)
Patch simplify_arithmetic(Graph& graph, const Node& node, BinaryKind kind) {
  using enum BinaryKind;
  for (size_t side = 0; side < (kind == Add || kind == Mul ? 2 : 1); ++side) {
    const Expr x(graph, node.inputs[side]);
    const std::optional<double> other = uniform_value(node.inputs[1 - side]);
    if (!other || x.shape() != node.output()->shape) continue;
    if (((kind == Add || kind == Sub) && other == 0) || ((kind == Mul || kind == Div || kind == Pow) && other == 1)) {
      return replace(node, x);
    }
    if (kind == Pow && other == 2) return replace(node, x * x);
    if (kind == Pow && other == 0.5) return replace(node, x.unary(UnaryKind::Sqrt));
  }
  return {};
}

}  // namespace

/// op(constants) -> constants
Patch fold_constants(Graph& graph, const Node& node) {
  return Graph::folds(*node.op, node.inputs) ? replace_all(node, graph.add_node(node.op, node.inputs)) : Patch{};
}

/// Two Reshapes, Transposes or Slices -> at most one
Patch merge_views(Graph& graph, const Node& node) {
  if (node.inputs.empty()) return {};
  const Expr x(graph, node.inputs[0]);
  if (const auto* op = node.as<Reshape>(); op != nullptr && x->made_by<Reshape>() != nullptr) {
    return replace(node, Expr(graph, x->operand()).reshape(op->shape));
  }
  if (const auto* op = node.as<Transpose>(); op != nullptr && x->made_by<Transpose>() != nullptr) {
    Axes permutation = op->permutation;
    for (size_t& axis : permutation) axis = x->made_by<Transpose>()->permutation[axis];
    return replace(node, Expr(graph, x->operand()).transpose(permutation));
  }
  const auto* slice = node.as<Slice>();
  return slice != nullptr ? merge_slices(node, x, *slice) : Patch{};
}

/// Operations that change nothing, and Concat's empty operands
Patch drop_neutral_operations(Graph& graph, const Node& node) {
  if (const auto* op = node.as<Binary>()) return simplify_arithmetic(graph, node, op->kind);
  if (const auto* op = node.as<Concat>()) {
    std::vector<Expr> parts;
    for (const Value* input : node.inputs) {
      if (input->size() > 0) parts.emplace_back(graph, input);
    }
    return parts.size() < node.inputs.size() ? replace(node, concat(parts, op->axis)) : Patch{};
  }
  // 16-bit floats are computed as Float32, so what a model stores in them is widened, then narrowed again.
  if (node.as<Cast>() != nullptr && node.inputs[0]->made_by<Cast>() != nullptr &&
      node.inputs[0]->type == DataType::Float32) {
    const Value* original = node.inputs[0]->operand();
    if (original->type == node.output()->type && size_of(original->type) <= 2) return replace(node, original);
  }
  return {};
}

/// The second of two equal nodes -> the first
Rule common_subexpressions() {
  auto seen = std::make_shared<std::unordered_map<std::string, const Node*>>();
  return {"common subexpressions", [seen](Graph& /*graph*/, const Node& node) -> Patch {
            if (node.op->reads_frame()) return {};
            std::string key = node.op->attributes().append(node.op->name());
            for (const Value* input : node.inputs) key.append(" ").append(std::to_string(input->id));
            const Node*& first = (*seen)[key];
            // A rewrite may have removed or changed the one that was seen.
            if (first == nullptr || !first->op || first->inputs != node.inputs) first = &node;
            return first == &node ? Patch{} : replace_all(node, first->outputs);
          }};
}

}  // namespace tercel::passes
