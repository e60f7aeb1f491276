#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tercel/tensor.hpp"

namespace tercel::keras {

/// An output of a step, or a number.
struct Operand {
  std::string step;
  size_t output = 0;
  std::optional<float> number;
};

/// One call of a layer inside a model.
struct Step {
  std::string name;
  size_t layer = 0;               ///< Among the model's children.
  std::vector<Operand> operands;  ///< Empty for an input.
};

/// A layer or a model, in the terms of Keras 3 whichever version saved it.
struct Layer {
  std::string type;  ///< The class without its dimensions: "Conv" for Conv2D, and "Model" for every kind of model.
  std::string saved_type;
  std::string name;
  size_t dimensions = 0;  ///< 2 for Conv2D.

  std::map<std::string, std::string, std::less<>> texts;
  /// Numbers, booleans and lists of them, flattened. In a list, None is kOpenDimension.
  std::map<std::string, std::vector<double>, std::less<>> numbers;

  /// A model's layers, what a wrapper wraps, or a layer that serves as the activation.
  std::vector<Layer> children;
  std::vector<Step> steps;  ///< In an order in which they can run.
  std::vector<Operand> inputs;
  std::vector<Operand> outputs;

  std::vector<Tensor> weights;

  /// "layer conv1 (Conv2D)", for messages.
  [[nodiscard]] std::string describe() const;
  [[nodiscard]] std::string text(std::string_view key, std::string_view fallback) const;
  [[nodiscard]] float number(std::string_view key, float fallback) const;
  [[nodiscard]] bool flag(std::string_view key, bool fallback = false) const;
  /// Empty if the key is absent.
  [[nodiscard]] std::vector<int64_t> integers(std::string_view key) const;
  /// A positive number for each of the layer's dimensions.
  [[nodiscard]] std::vector<int64_t> sizes(std::string_view key, int64_t fallback = 1) const;
  [[nodiscard]] bool channels_first() const { return text("data_format", "") == "channels_first"; }
};

/// Parses the JSON that describes a model.
Layer parse_config(std::string_view text);
/// The version of Keras that an archive's metadata.json names.
std::string parse_version(std::string_view text);

}  // namespace tercel::keras
