#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

#include "model/model.hpp"

namespace tercel {

/// Appends standard ONNX nodes to a body. Values are known by their names, which the builder keeps unique.
class ModelBuilder {
 public:
  using Attributes = decltype(Model::Node::attributes);
  using Integers = std::vector<int64_t>;

  /// Old enough for the runtimes that people export to. The shorthands below also hold from opset 11.
  static constexpr int kOpset = 17;

  explicit ModelBuilder(Model::Body& body, int opset = kOpset);

  /// What is added from now on is named "layer/Conv" and so on.
  void begin_layer(std::string layer) { layer_ = std::move(layer); }

  std::string input(TensorInfo info);
  void output(const std::string& value, TensorInfo info);

  std::string constant(Tensor tensor, const std::string& role = "constant");
  std::string scalar(float value);
  std::string integers(const Integers& values);

  /// Adds a node with one output.
  std::string add(const std::string& type, std::vector<std::string> inputs, Attributes attributes = {});
  std::vector<std::string> add_with_outputs(size_t count, const std::string& type, std::vector<std::string> inputs,
                                            Attributes attributes = {});

  /// scale * x + offset, without the steps that change nothing.
  std::string affine(std::string x, float scale, float offset = 0);
  std::string clip(const std::string& x, float low, float high);
  std::string concat(std::vector<std::string> parts, int64_t axis);
  /// Pads with zeros. `pads` lists the start of every axis, then the end of every axis.
  std::string pad(const std::string& x, const Integers& pads);
  /// In `shape`, 0 keeps a dimension and -1 takes what is left.
  std::string reshape(const std::string& x, const Integers& shape);
  std::string slice(const std::string& x, int64_t axis, int64_t start, int64_t end);
  std::string transpose(const std::string& x, Integers axes);

  std::string swish(const std::string& x);
  std::string mish(const std::string& x);
  /// GELU's approximation through tanh.
  std::string gelu_tanh(const std::string& x);

 private:
  std::string unique(const std::string& wanted);

  Model::Body* body_;
  int opset_;
  std::string layer_;
  std::unordered_map<std::string, size_t> uses_;  // How often each name has been asked for.
};

}  // namespace tercel
