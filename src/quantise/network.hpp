#pragma once

#include <span>
#include <string>
#include <vector>

#include "graph/graph.hpp"
#include "model/model.hpp"
#include "ops/conv.hpp"

namespace tercel::quantise {

/// A two-dimensional Conv, or a Gemm or MatMul, with constant weights.
struct Layer {
  size_t node = 0;  ///< In the model.
  const Value* input = nullptr;
  /// A dense layer is a pointwise convolution of rows, and its input's channels share one grid.
  bool dense = false;
  bool transposed = false;  ///< Whether the model holds the weights as [term][filter].
  Conv conv;
  Tensor weights;           ///< [filter][channel of its group][row][column]
  std::vector<float> bias;  ///< Empty where the node cannot have one that is a number for each filter.
  int64_t multiplications = 0;

  [[nodiscard]] int64_t filters() const { return weights.shape()[0]; }
  [[nodiscard]] int64_t terms() const { return weights.size() / filters(); }
  [[nodiscard]] int64_t taps() const { return terms() / weights.shape()[1]; }
};

/// An image that an Add reads and no layer does, such as the result of a shortcut's projection.
struct Residual {
  std::string name;
  const Value* value = nullptr;
};

/// The part of a model that can be quantised: all before the first shape that depends on data.
struct Network {
  Graph graph;
  std::vector<Layer> layers;
  std::vector<Residual> residuals;  ///< Where asked for: an operand of each sum of images of which no layer reads one.
  int64_t multiplications = 0;      ///< Of other layers too.
  /// The results of the layers that feed no other: the network's answer, before its boxes are decoded.
  std::vector<std::string> heads;

  Network(const Model::Body& body, const Types& inputs, bool with_residuals = false);
};

/// The nodes of a body that `outputs` depend on.
Model::Body ending_in(Model::Body body, const std::vector<std::string>& outputs);

}  // namespace tercel::quantise
