#include "backends/fpga/inference/lowering.hpp"

#include <algorithm>

#include "backends/fpga/inference/jobs.hpp"
#include "ops/conv.hpp"
#include "ops/expr.hpp"
#include "passes/rules.hpp"
#include "runtime/lowering.hpp"

namespace tercel::fpga {
namespace {

/// f(dequantise(q)) -> f(conv(dequantise(q), 1)), where f is something that only a convolution's epilogue can do
Patch give_epilogue_a_conv(Graph& graph, const Node& node) {
  const auto is_dequantised = [&](const Value* input) {
    return input->made_by<Dequantise>() != nullptr && input->shape == node.output()->shape;
  };
  const bool is_epilogue = node.as<Quantise>() != nullptr ||
                           (node.as<Unary>() != nullptr && node.as<Unary>()->is_activation()) ||
                           (node.as<Binary>() != nullptr && node.as<Binary>()->kind == BinaryKind::Add);
  if (!is_epilogue || !std::ranges::all_of(node.inputs, is_dequantised)) return {};
  const Expr x(graph, node.inputs[0]);
  Values inputs = node.inputs;
  inputs[0] =
      x.apply(Conv{Window(2), x.dim(1)}, x.scalar(1).broadcast({x.dim(1), 1, 1, 1}), x.scalar(0).broadcast({x.dim(1)}));
  return replace(node, graph.add_node(node.op, inputs).front());
}

/// A convolution whose epilogue the core cannot do -> one with results in floats, and the epilogue as nodes
Patch split_epilogue(Graph& graph, const Node& node, const Geometry& core) {
  const auto* op = node.as<FusedConv>();
  if (op == nullptr || !op->is_integer() || core_takes(node, core)) return {};
  const bool has_residual = node.inputs.size() == 4;
  if (!has_residual && op->activation == Unary{}) return {};
  const FusedConv bare{op->conv, has_residual ? op->activation : Unary{}, {}, op->input_zeros, op->filter_steps};
  Expr y(graph, graph.add(bare, {node.inputs.begin(), node.inputs.begin() + 3}));
  if (has_residual) {
    const Expr residual(graph, node.inputs[3]);
    y = y + (op->residual_grid.empty() ? residual : residual.apply(Dequantise{op->residual_grid}));
  }
  if (const Unary last = has_residual ? op->after : op->activation; last != Unary{}) y = y.apply(last);
  return replace(node, op->output_grid.empty() ? y : y.apply(Quantise{op->output_grid}));
}

}  // namespace

void lower_for_core(Graph& graph, const Geometry& core) {
  using namespace lowering;
  rewrite(graph, std::array{matmul_as_conv(), transposed_conv_as_conv(), Rule{"views", passes::merge_views},
                            hoist_quantisation(), absorb_space_to_depth()});
  rewrite(graph, std::array{Rule{"convolution for an epilogue", give_epilogue_a_conv}});
  rewrite(graph, std::array{space_to_depth_as_copy(), fuse_conv_epilogue()});
  rewrite(graph, std::array{fuse_quantisation()});
  rewrite(graph, std::array{Rule{"split epilogue",
                                 [&](Graph& whole, const Node& node) { return split_epilogue(whole, node, core); }}});
}

}  // namespace tercel::fpga
