#include "support/graphs.hpp"

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "base/numbers.hpp"
#include "ops/conv.hpp"

namespace tercel::test {

Tensor Sketch::noise(const Shape& shape, float deviation) {
  Tensor tensor(DataType::Float32, shape);
  std::normal_distribution<float> normal(0, deviation);
  std::generate_n(tensor.data<float>(), tensor.size(), [&] { return normal(random_); });
  return tensor;
}

Expr Sketch::input(const Tensor& elements) { return {graph, graph.input(type_of(inputs.emplace_back(elements)))}; }

Expr Sketch::conv(const Expr& x, int64_t filters, const Window& window, int64_t groups) {
  const Shape shape{filters, x.dim(1) / groups, window[0].size, window[1].size};
  const Expr kernel = weights(shape, 1 / std::sqrt(static_cast<float>(shape[1] * shape[2] * shape[3])));
  return x.apply(Conv{window, groups}, kernel, weights({filters}, 0.5F));
}

Expr Sketch::activation(const Expr& x) {
  using enum UnaryKind;
  return x.apply(pick<Unary>({{Relu},
                              {LeakyRelu, 0.1F},
                              {LeakyRelu, -1.5F},
                              {Clip, -0.5F, 1},
                              {HardSigmoid, 0.2F, 0.5F},
                              {HardSwish, 1.0F / 6, 0.5F},
                              {Sigmoid},
                              {Tanh},
                              {Silu},
                              {Mish},
                              {Gelu},
                              {GeluTanh},
                              {Elu, 1},
                              {Softplus}}));
}

WindowAxis Sketch::window_axis(int64_t size) {
  WindowAxis axis{pick<int64_t>({1, 2, 3, 3, 3, 5, 7}), pick<int64_t>({1, 1, 1, 2, 3}), pick<int64_t>({1, 1, 1, 2})};
  axis.pad_before = between(0, axis.reach() / 2);
  axis.pad_after = std::max(between(0, axis.reach() / 2), axis.reach() - size - axis.pad_before);
  return axis;
}

std::vector<Tensor> evaluate(const Graph& graph, const std::vector<Tensor>& inputs, const Frame& frame) {
  std::vector<Tensor> known(graph.value_count());
  const auto tensors = [&](const Values& values) {
    std::vector<Tensor> result;
    for (const Value* value : values) result.push_back(value->constant.value_or(known[value->id]));
    return result;
  };
  for (size_t i = 0; i < inputs.size(); ++i) known[graph.inputs()[i]->id] = inputs[i];
  for (const Node* node : graph.nodes()) {
    const std::vector<Tensor> results = node->op->apply(tensors(node->inputs), frame);
    for (size_t i = 0; i < results.size(); ++i) known[node->outputs[i]->id] = results[i];
  }
  return tensors(graph.outputs());
}

bool is_present(std::string_view device) { return device != "cuda" || std::filesystem::exists("/dev/nvidiactl"); }

std::string operators_of(const Graph& graph) {
  std::string names;
  for (const Node* node : graph.nodes()) names.append(names.empty() ? "" : " ").append(node->op->name());
  return names;
}

}  // namespace tercel::test
