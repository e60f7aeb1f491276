#include <algorithm>
#include <cmath>

#include "ops/conv.hpp"
#include "ops/movement.hpp"
#include "passes/rules.hpp"

namespace tercel::passes {
namespace {

bool is_per_channel(const Value* value) {
  return value->constant && value->size() == value->shape[1] &&
         std::all_of(value->constant->data<float>(), value->constant->data<float>() + value->size(),
                     [](float x) { return std::isfinite(x); });
}

/// Multiplies each filter by its factor. A large model spends much of its loading time here, hence the direct loop.
Tensor scale_filters(const Node& conv, const float* factors) {
  const Tensor& weights = *conv.inputs[1]->constant;
  const Shape& shape = weights.shape();
  const auto* transposed = conv.as<ConvTranspose>();
  const int64_t run = weights.size() / shape[0] / (transposed != nullptr ? shape[1] : 1);
  Tensor scaled(DataType::Float32, shape);
  for (int64_t i = 0; i * run < weights.size(); ++i) {
    const int64_t filter =
        transposed != nullptr ? i / shape[1] / (shape[0] / transposed->groups) * shape[1] + i % shape[1] : i;
    const float* first = weights.data<float>() + i * run;
    std::transform(first, first + run, scaled.data<float>() + i * run,
                   [factor = factors[filter]](float w) { return w * factor; });
  }
  return scaled;
}

}  // namespace

/// conv(x, w, b) * s -> conv(x, w s, b s);  conv(x, w, b) + t -> conv(x, w, b + t), with s and t constant per channel.
/// A batch norm arrives as one of each. Div and Sub fold likewise.
Patch fold_affine_into_conv(Graph& graph, const Node& node) {
  using enum BinaryKind;
  const auto* op = node.as<Binary>();
  if (op == nullptr || op->kind > Div || node.output()->type != DataType::Float32) return {};
  const size_t side = (op->kind == Add || op->kind == Mul) && node.inputs[0]->constant ? 1 : 0;
  const Value* result = node.inputs[side];
  const Expr operand(graph, node.inputs[1 - side]);
  if ((result->made_by<Conv>() == nullptr && result->made_by<ConvTranspose>() == nullptr) || !result->has_one_use() ||
      !result->operand(1)->constant || !result->operand(2)->constant || result->shape != node.output()->shape ||
      !operand->constant) {
    return {};
  }
  const Expr effect = op->kind == Div ? operand.scalar(1) / operand : operand;
  if (!is_per_channel(effect)) return {};

  const Node& conv = *result->producer;
  const Expr bias(graph, conv.inputs[2]);
  const Expr numbers = effect.reshape({effect->size()}).broadcast(bias.shape());
  Values inputs = conv.inputs;
  if (op->kind == Mul || op->kind == Div)
    inputs[1] = graph.constant(scale_filters(conv, numbers->constant->data<float>()));
  inputs[2] = binary(op->kind == Div ? Mul : op->kind, bias, numbers);
  graph.set_name(conv.name);
  return replace(node, graph.add_node(conv.op, inputs).front());
}

/// conv(pad(x, 0)) -> conv(x) with wider padding
Patch fold_pad_into_conv(Graph& graph, const Node& node) {
  const auto* pad = node.as<Conv>() != nullptr ? node.inputs[0]->made_by<Pad>() : nullptr;
  if (pad == nullptr || pad->mode != PadMode::Constant || uniform_value(node.inputs[0]->operand(1)) != 0 ||
      pad->before[0] + pad->after[0] + pad->before[1] + pad->after[1] != 0) {
    return {};
  }
  Conv conv = *node.as<Conv>();
  for (size_t i = 0; i < conv.window.size(); ++i) {
    conv.window[i].pad_before += pad->before[i + 2];
    conv.window[i].pad_after += pad->after[i + 2];
  }
  return replace(node, graph.add(std::move(conv), {node.inputs[0]->operand(), node.inputs[1], node.inputs[2]}));
}

}  // namespace tercel::passes
