#include <algorithm>

#include "ops/movement.hpp"
#include "ops/views.hpp"
#include "passes/rules.hpp"

namespace tercel::passes {
namespace {

/// The node's operator for operands whose axis permutation[i] is the node's axis i; null if it has no such form.
std::shared_ptr<const Operator> before_transpose(const Node& node, const Axes& permutation) {
  const auto moved = [&](const std::vector<int64_t>& per_axis) {
    std::vector<int64_t> result(per_axis.size());
    for (size_t axis = 0; axis < per_axis.size(); ++axis) result[permutation[axis]] = per_axis[axis];
    return result;
  };
  if (node.as<Unary>() != nullptr || node.as<Binary>() != nullptr) return node.op;
  if (const auto* op = node.as<Concat>()) return make_operator(Concat{permutation[op->axis]});
  if (const auto* op = node.as<Pad>()) return make_operator(Pad{moved(op->before), moved(op->after), op->mode});
  if (const auto* op = node.as<Slice>())
    return make_operator(Slice{moved(op->starts), moved(op->steps), moved(op->shape)});
  if (const auto* op = node.as<Reduce>()) {
    Reduce reduce = *op;
    for (size_t& axis : reduce.axes) axis = permutation[axis];
    std::ranges::sort(reduce.axes);
    return make_operator(std::move(reduce));
  }
  return nullptr;
}

}  // namespace

/// op(T(a), T(b), constant) -> T(op(a, b, T⁻¹(constant))), so that the transposes around an NHWC model's convolutions
/// meet and cancel, and do not stand between a convolution and its epilogue.
Patch sink_transposes(Graph& graph, const Node& node) {
  const Transpose* shared = nullptr;
  for (const Value* input : node.inputs) {
    if (input->constant) continue;
    const auto* own = input->made_by<Transpose>();
    if (own == nullptr || (shared != nullptr && own->permutation != shared->permutation)) return {};
    shared = own;
  }
  const auto op = shared != nullptr ? before_transpose(node, shared->permutation) : nullptr;
  if (!op) return {};

  Values inputs;
  for (const Value* input : node.inputs) {
    const bool has_axes = input->rank() == shared->permutation.size();  // Pad's fill need not.
    inputs.push_back(!input->constant ? input->operand() : has_axes ? graph.add(shared->inverse(), {input}) : input);
  }
  return replace(node, graph.add(*shared, graph.add_node(op, inputs)));
}

}  // namespace tercel::passes
