// Lowering rules that give one kernel the work of several nodes.

#include "ops/conv.hpp"
#include "ops/cost_volume.hpp"
#include "ops/expr.hpp"
#include "runtime/lowering.hpp"

namespace tercel::lowering {
namespace {

const Unary* activation_of(const Node& node) {
  const auto* op = node.as<Unary>();
  return op != nullptr && op->is_activation() && node.inputs[0]->has_one_use() ? op : nullptr;
}

/// Replaces `node` by `op` on `inputs`, under the name of the node that does the heavy work.
template <Primitive Op>
Patch fuse(Graph& graph, const Node& node, const Value* heavy, const Op& op, Values inputs) {
  graph.set_name(heavy->producer->name);
  return replace(node, graph.add(op, std::move(inputs)));
}

Patch fuse_activation(Graph& graph, const Node& node, const Unary& activation) {
  const Value* input = node.inputs[0];
  const auto* producer = input->made_by<FusedConv>();
  if (producer == nullptr) return {};
  FusedConv fused = *producer;
  Unary& slot = input->producer->inputs.size() == 4 ? fused.after : fused.activation;
  if (slot != Unary{}) return {};
  slot = activation;
  return fuse(graph, node, input, fused, input->producer->inputs);
}

Patch fuse_residual(Graph& graph, const Node& node) {
  for (const auto& [result, residual] : operand_orders(&node, BinaryKind::Add)) {
    const auto* fused = result->made_by<FusedConv>();
    if (fused == nullptr || !result->has_one_use() || result->producer->inputs.size() == 4 ||
        residual->shape != result->shape) {
      continue;
    }
    Values inputs = result->producer->inputs;
    inputs.push_back(residual);
    return fuse(graph, node, result, *fused, inputs);
  }
  return {};
}

Patch fuse_epilogue(Graph& graph, const Node& node) {
  if (const auto* conv = node.as<Conv>()) {
    const bool fits = conv->window.size() == 2 && node.output()->type == DataType::Float32 &&
                      node.inputs[1]->constant && node.inputs[2]->constant;
    return fits ? replace(node, graph.add(FusedConv{*conv}, node.inputs)) : Patch{};
  }
  const Unary* activation = activation_of(node);
  return activation != nullptr ? fuse_activation(graph, node, *activation) : fuse_residual(graph, node);
}

Patch fuse_into_cost_volume(Graph& graph, const Node& node) {
  const Unary* activation = activation_of(node);
  const auto* volume = activation != nullptr ? node.inputs[0]->made_by<CostVolume>() : nullptr;
  if (volume == nullptr || volume->activation != Unary{}) return {};
  return fuse(graph, node, node.inputs[0], CostVolume{volume->radius, *activation}, node.inputs[0]->producer->inputs);
}

Patch merge_siblings(Graph& graph, const Node& node) {
  const auto* fused = node.as<FusedConv>();
  if (fused == nullptr || fused->conv.groups != 1 || node.inputs.size() == 4) return {};
  const Expr x(graph, node.inputs[0]);
  FusedConv all{fused->conv, fused->activation, {}, fused->input_zeros};
  Values results;
  std::vector<Expr> weights;
  std::vector<Expr> biases;
  for (const Node* user : x->users) {
    const auto* sibling = user->as<FusedConv>();
    if (sibling == nullptr || user->inputs.size() == 4 || user->output()->type != node.output()->type ||
        sibling->conv.attributes() != all.conv.attributes() || sibling->activation != all.activation ||
        sibling->input_zeros != all.input_zeros) {
      continue;
    }
    all.filter_steps.insert(all.filter_steps.end(), sibling->filter_steps.begin(), sibling->filter_steps.end());
    all.output_grid.append(sibling->output_grid);
    results.push_back(user->output());
    weights.emplace_back(graph, user->inputs[1]);
    biases.emplace_back(graph, user->inputs[2]);
  }
  if (results.size() < 2) return {};

  const Expr merged = x.apply(all, concat(weights, 0), concat(biases, 0));
  Patch patch;
  int64_t start = 0;
  for (const Value* result : results) {
    patch.emplace_back(result, merged.slice(1, start, result->shape[1]));
    start += result->shape[1];
  }
  return patch;
}

}  // namespace

Rule fuse_conv_epilogue() { return {"convolution epilogue", fuse_epilogue}; }
Rule fuse_cost_volume_activation() { return {"cost volume activation", fuse_into_cost_volume}; }
Rule merge_sibling_convs() { return {"sibling convolutions", merge_siblings}; }

}  // namespace tercel::lowering
