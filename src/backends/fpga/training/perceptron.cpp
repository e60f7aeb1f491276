#include "backends/fpga/training/perceptron.hpp"

#include <algorithm>

#include "graph/rewrite.hpp"
#include "ops/elementwise.hpp"
#include "ops/expr.hpp"
#include "ops/matmul.hpp"
#include "ops/views.hpp"

namespace tercel::fpga::training {
namespace {

using IsParameter = std::function<bool(const Value*)>;

const Perceptron* ending_only_in(const Value* value) {
  return value->has_one_use() ? value->made_by<Perceptron>() : nullptr;
}

/// x W -> perceptron(x, W), and relu(perceptron(x, ...)) W -> perceptron(x, ..., W)
Patch add_layer(Graph& graph, const Node& node, const IsParameter& is_parameter) {
  if (node.as<MatMul>() == nullptr) return {};
  const Value* x = node.inputs[0];
  const Value* weights = node.inputs[1];
  if (weights->rank() != 2 || weights->type != DataType::Float32 || !is_parameter(weights)) return {};

  const auto* activation = x->made_by<Unary>();
  const bool is_rectified = activation != nullptr && activation->kind == UnaryKind::Relu && x->has_one_use();
  const Perceptron* before = is_rectified ? ending_only_in(x->operand()) : nullptr;
  Perceptron op = before != nullptr ? *before : Perceptron{};
  Values inputs = before != nullptr ? x->operand()->producer->inputs : Values{x};
  op.layers.emplace_back(node.name, weights->shape[0], weights->shape[1]);
  inputs.push_back(weights);
  return replace(node, graph.add(op, inputs));
}

/// perceptron(x, ..., W) + b -> perceptron(x, ..., W, b)
Patch add_bias(Graph& graph, const Node& node, const IsParameter& is_parameter) {
  for (auto [sums, bias] : operand_orders(&node, BinaryKind::Add)) {
    const Perceptron* before = ending_only_in(sums);
    if (before == nullptr || before->layers.back().biased || bias->shape != Shape{1, sums->shape[1]}) continue;
    while (bias->made_by<Reshape>() != nullptr) bias = bias->operand();
    if (!is_parameter(bias)) continue;
    Perceptron op = *before;
    op.layers.back().biased = true;
    Values inputs = sums->producer->inputs;
    inputs.push_back(bias);
    return replace(node, graph.add(op, inputs));
  }
  return {};
}

}  // namespace

std::string Perceptron::attributes() const {
  std::string text = std::to_string(layers.front().inputs);
  for (const DenseLayer& layer : layers) text += "-" + std::to_string(layer.outputs) + (layer.biased ? "b" : "");
  return text;
}

Types Perceptron::infer(const Types& inputs) const {
  return {{DataType::Float32, {inputs.front().shape.front(), layers.back().outputs}}};
}

void Perceptron::evaluate(const Evaluation& evaluation) const {
  auto operand = evaluation.inputs.begin();
  Tensor x = *operand++;
  for (const DenseLayer& layer : layers) {
    if (&layer != &layers.front()) x = make_operator(Unary{UnaryKind::Relu})->apply({&x, 1}).front();
    x = make_operator(MatMul{})->apply(std::array{x, *operand++}).front();
    if (!layer.biased) continue;
    const float* bias = operand++->data<float>();
    for (int64_t i = 0; i < x.size(); ++i) x.data<float>()[i] += bias[i % layer.outputs];
  }
  std::copy_n(x.data<float>(), x.size(), evaluation.outputs.front().data<float>());
}

int64_t Perceptron::flops(const Types& inputs, const Types& /*outputs*/) const {
  int64_t weights = 0;
  for (const DenseLayer& layer : layers) weights += int64_t{layer.inputs} * layer.outputs;
  return 2 * inputs.front().shape.front() * weights;
}

void fuse_perceptrons(Graph& graph, const IsParameter& is_parameter) {
  const auto rule = [&](std::string_view name, auto propose) {
    return Rule{name, [&, propose](Graph& whole, const Node& node) { return propose(whole, node, is_parameter); }};
  };
  rewrite(graph, std::array{rule("dense layer", add_layer), rule("dense bias", add_bias)});
}

}  // namespace tercel::fpga::training
