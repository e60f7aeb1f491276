#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "formats/keras/layer.hpp"
#include "formats/model_builder.hpp"
#include "formats/read_model.hpp"

namespace tercel::keras {

using Integers = ModelBuilder::Integers;

/// A tensor of the Keras model. ONNX's convolutions want channels first, so a tensor stays that way, `moved`, until a
/// layer needs Keras's own order.
struct Value {
  std::string name;
  size_t rank = 0;
  bool moved = false;  ///< Keras's last axis is stored second.

  [[nodiscard]] Value with(std::string other) const { return {std::move(other), rank, moved}; }
  /// Where Keras's `axis`, which may be negative, is stored.
  [[nodiscard]] int64_t stored_axis(int64_t axis) const;
};
using Values = std::vector<Value>;

/// The version that saved a model, where versions compute differently.
struct Dialect {
  bool keras_3 = true;
  bool corner_anchored_resize =
      false;  ///< TensorFlow 1's bilinear resize, which Keras used before it joined TensorFlow.
};

/// Turns layers into nodes.
class Translator {
 public:
  Translator(Model::Body& body, Dialect version) : builder(body), dialect(version) {}

  Values apply(const Layer& layer, const Values& operands);

  /// In Keras's order.
  Value plain(const Value& x);
  /// With the channels second, as an image layer of ONNX wants it.
  Value planar(const Layer& layer, const Value& x);
  Value moved(const Value& x);

  /// A constant made from a layer's weights, once however often the layer is called.
  std::string weight(const Layer& layer, const std::string& role, const std::function<Tensor()>& make);
  /// Lays out a tensor that Keras would broadcast against `x` as `x` is stored.
  static Tensor aligned_with(const Value& x, const Tensor& tensor);

  ModelBuilder builder;
  Dialect dialect;

 private:
  std::map<std::pair<const Layer*, std::string>, std::string> weights_;
  size_t calls_ = 0;
};

/// How many arrays a layer has. Files list those that training changes before the others.
struct WeightCount {
  size_t learnt = 0;
  size_t fixed = 0;
};
WeightCount count_weights(const Layer& layer);

/// Refuses, all at once, the layers that cannot be translated, and replaces Lambda layers as the settings say.
void prepare(Layer& model, const Settings& settings);
/// The model must be prepared and have its weights.
Model translate(const Layer& model, Dialect dialect);

using UnaryLayer = Value(Translator&, const Layer&, const Value&);
using GeneralLayer = Values(Translator&, const Layer&, const Values&);

// convolutions.cpp
UnaryLayer dense, convolution, depthwise_convolution, separable_convolution, transposed_convolution;
// spatial_layers.cpp
UnaryLayer pooling, global_pooling, up_sampling, resizing, zero_padding, cropping;
// elementwise_layers.cpp
UnaryLayer activation, relu, leaky_relu, parametric_relu, elu, softmax, rescaling, normalization, batch_normalization,
    layer_normalization;
GeneralLayer merge, concatenate;
// sequence_layers.cpp
UnaryLayer time_distributed, bidirectional;
GeneralLayer recurrent;

/// The slope of hard_sigmoid.
inline float hard_slope(Dialect dialect) { return dialect.keras_3 ? 1.0F / 6 : 0.2F; }
/// The layer's array `index`, which must have `rank` dimensions and not be empty.
const Tensor& weight_of(const Layer& layer, size_t index, size_t rank);

}  // namespace tercel::keras
