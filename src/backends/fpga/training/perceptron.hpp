#pragma once

#include <functional>

#include "backends/fpga/training/dense_network.hpp"
#include "graph/graph.hpp"

namespace tercel::fpga::training {

/// (x [N,inputs], parameters...): dense layers with ReLUs between them, as a DenseNetwork runs them.
struct Perceptron {
  std::vector<DenseLayer> layers;

  static std::string_view name() { return "Perceptron"; }
  [[nodiscard]] std::string attributes() const;
  [[nodiscard]] Types infer(const Types& inputs) const;
  void evaluate(const Evaluation& evaluation) const;
  [[nodiscard]] int64_t flops(const Types& inputs, const Types& outputs) const;
};

/// Joins products with parameters, their biases and the ReLUs between them into Perceptrons, as long as can be.
void fuse_perceptrons(Graph& graph, const std::function<bool(const Value*)>& is_parameter);

}  // namespace tercel::fpga::training
