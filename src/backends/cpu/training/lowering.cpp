#include "runtime/lowering.hpp"

#include <array>

#include "backends/cpu/training/layers.hpp"
#include "ops/gradients.hpp"
#include "ops/training.hpp"
#include "passes/rules.hpp"

namespace tercel::cpu {
namespace {

bool is_padded(const Window& window) {
  return window.size() == 2 &&
         std::ranges::any_of(window, [](const WindowAxis& axis) { return axis.pad_before > 0 || axis.pad_after > 0; });
}

/// Moves a window's padding into the image.
Expr padded(Expr x, Window& window) {
  for (size_t axis = 2; axis-- > 0;) {
    x = x.pad(2 + axis, std::exchange(window[axis].pad_before, 0), std::exchange(window[axis].pad_after, 0));
  }
  return x;
}

/// conv(x) with padding -> conv(pad(x)), and a transposed one -> slice(conv(x))
Patch take_out_padding(Graph& graph, const Node& node) {
  if (node.inputs.empty() || node.output()->type != DataType::Float32) return {};
  Values inputs = node.inputs;
  const auto unpadded = [&](Conv conv) {
    inputs[0] = padded({graph, inputs[0]}, conv.window);
    return conv;
  };
  if (const auto* op = node.as<Conv>(); op != nullptr && is_padded(op->window)) {
    const Conv conv = unpadded(*op);
    return replace(node, graph.add(conv, inputs));
  }
  if (const auto* op = node.as<ConvWeightGradient>(); op != nullptr && is_padded(op->conv.window)) {
    const auto whole = make_operator(ConvWeightGradient{unpadded(op->conv)});
    const Values results = graph.add_node(whole, inputs);
    return {{node.outputs[0], results[0]}, {node.outputs[1], results[1]}};
  }
  const auto* op = node.as<ConvTranspose>();
  if (op == nullptr || !is_padded(op->window) || op->window[0].pad_before < 0 || op->window[1].pad_before < 0)
    return {};
  ConvTranspose whole = *op;
  for (WindowAxis& axis : whole.window) {
    axis.pad_before = 0;
    axis.pad_after = std::min<int64_t>(axis.pad_after, 0);
  }
  const Shape& shape = node.output()->shape;
  const Expr result(graph, graph.add(whole, inputs));
  return replace(node,
                 result.slice(2, op->window[0].pad_before, shape[2]).slice(3, op->window[1].pad_before, shape[3]));
}

Patch fuse_gate(Graph& graph, const Node& node) {
  const auto* gate = node.as<Gate>();
  const auto* conv = gate != nullptr ? node.inputs[0]->made_by<ConvTranspose>() : nullptr;
  if (conv == nullptr || !node.inputs[0]->has_one_use() || !keeps_whole_windows(conv->window) ||
      node.output()->type != DataType::Float32) {
    return {};
  }
  Values inputs = node.inputs[0]->producer->inputs;
  inputs.push_back(node.inputs[1]);
  return replace(node, graph.add(GatedConvTranspose{*conv, *gate}, inputs));
}

Patch decompose_cross_entropy(Graph& graph, const Node& node) {
  if (node.as<CrossEntropy>() == nullptr) return {};
  const std::vector<Expr> results = CrossEntropy::decomposed({graph, node.inputs[0]}, {graph, node.inputs[1]});
  return {{node.outputs[0], results[0]}, {node.outputs[1], results[1]}};
}

}  // namespace

bool keeps_whole_windows(const Window& window) {
  return window.size() == 2 && std::ranges::all_of(window, [](const WindowAxis& axis) {
           return axis.pad_before == 0 && axis.pad_after <= 0;
         });
}

void lower_variable_weights(Graph& graph) {
  // A convolution and its weights' gradient share the padded input.
  if (rewrite(graph, std::array{Rule{"take out padding", take_out_padding}}) > 0)
    rewrite(graph, std::array{passes::common_subexpressions()});
  lowering::fuse_variable_convs(graph);
  rewrite(graph, std::array{lowering::pad_as_concat(), lowering::fuse_dense(), lowering::split_reduction(),
                            Rule{"gate", fuse_gate}, Rule{"cross-entropy", decompose_cross_entropy}});
}

}  // namespace tercel::cpu
