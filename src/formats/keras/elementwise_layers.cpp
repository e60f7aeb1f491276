// Activations, normalisations and merges.

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "base/fail.hpp"
#include "base/numbers.hpp"
#include "formats/keras/translator.hpp"

namespace tercel::keras {
namespace {

using Name = std::pair<std::string_view, std::string_view>;

constexpr auto kPlainActivations = std::to_array<Name>({{"relu", "Relu"},
                                                        {"sigmoid", "Sigmoid"},
                                                        {"tanh", "Tanh"},
                                                        {"elu", "Elu"},
                                                        {"selu", "Selu"},
                                                        {"softplus", "Softplus"},
                                                        {"softsign", "Softsign"},
                                                        {"exponential", "Exp"},
                                                        {"hard_silu", "HardSwish"},
                                                        {"hard_swish", "HardSwish"}});
constexpr auto kMerges = std::to_array<Name>({{"Add", "Add"},
                                              {"Average", "Add"},
                                              {"Subtract", "Sub"},
                                              {"Multiply", "Mul"},
                                              {"Divide", "Div"},
                                              {"Maximum", "Max"},
                                              {"Minimum", "Min"}});

std::string apply_function(Translator& to, const std::string& function, const Value& value) {
  ModelBuilder& builder = to.builder;
  const std::string& x = value.name;
  const auto* plain = std::ranges::find(kPlainActivations, function, &Name::first);
  if (plain != kPlainActivations.end()) return builder.add(std::string(plain->second), {x});
  if (function == "linear") return x;
  if (function == "relu6") return builder.clip(x, 0, 6);
  if (function == "leaky_relu") return builder.add("LeakyRelu", {x}, {{"alpha", 0.2F}});
  if (function == "hard_sigmoid") return builder.add("HardSigmoid", {x}, {{"alpha", hard_slope(to.dialect)}});
  if (function == "swish" || function == "silu") return builder.swish(x);
  if (function == "mish") return builder.mish(x);
  if (function == "softmax") return builder.add("Softmax", {x}, {{"axis", value.stored_axis(-1)}});
  if (function == "log_softmax") return builder.add("LogSoftmax", {x}, {{"axis", value.stored_axis(-1)}});
  require(function == "gelu", "the activation '{}' is not supported", function);
  const std::string error_function = builder.add("Erf", {builder.affine(x, 1 / std::numbers::sqrt2_v<float>)});
  return builder.add("Mul", {x, builder.affine(error_function, 0.5F, 0.5F)});
}

/// Keras 3 renamed `alpha`.
float negative_slope(const Layer& layer, float fallback) {
  return layer.number("negative_slope", layer.number("alpha", fallback));
}

int64_t only_axis(const Layer& layer) {
  const Integers axes = layer.integers("axis");
  require(axes.size() <= 1, "more than one axis is not supported");
  return axes.empty() ? -1 : axes.front();
}

/// `tensor`, which lies along one of Keras's axes, as a constant that broadcasts against `x`.
std::string along_axis(Translator& to, const Value& x, int64_t axis, const Tensor& tensor) {
  Shape shape(x.rank, 1);
  shape[x.stored_axis(axis)] = tensor.size();
  return to.builder.constant(tensor.reshaped(shape));
}

/// The learnt scale and offset, with ones and zeros for those that the layer goes without.
std::pair<Tensor, Tensor> scale_and_offset(const Layer& layer, int64_t channels) {
  const bool scaled = layer.flag("scale", true);
  return {scaled ? weight_of(layer, 0, 1) : make_tensor({channels}, std::vector<float>(channels, 1)),
          layer.flag("center", true) ? weight_of(layer, scaled ? 1 : 0, 1) : Tensor(DataType::Float32, {channels})};
}

/// Gives the operands one rank and one layout. Keras adds missing axes after the batch.
Values harmonised(Translator& to, Values operands) {
  require(!operands.empty(), "it has no inputs");
  const size_t rank = std::ranges::max(operands, {}, &Value::rank).rank;
  const bool moved = std::ranges::any_of(operands, [&](const Value& x) { return x.moved && x.rank == rank; });
  for (Value& x : operands) {
    if (x.rank == 0) continue;
    for (; x.rank < rank; ++x.rank)
      x = {to.builder.add("Unsqueeze", {to.plain(x).name, to.builder.integers({1})}), x.rank};
    if (moved) x = to.moved(x);
  }
  return operands;
}

}  // namespace

Value activation(Translator& to, const Layer& layer, const Value& x) {
  if (layer.children.empty()) return x.with(apply_function(to, layer.text("activation", "linear"), x));
  return to.apply(layer.children.front(), {x}).front();
}

Value relu(Translator& to, const Layer& layer, const Value& x) {
  ModelBuilder& builder = to.builder;
  const float slope = negative_slope(layer, 0);
  const float threshold = layer.number("threshold", layer.number("theta", 0));
  const bool capped = layer.numbers.contains("max_value");
  if (slope == 0 && threshold == 0 && capped) return x.with(builder.clip(x.name, 0, layer.number("max_value", 0)));

  std::string y;
  if (threshold != 0) {
    const std::string above = builder.add("Greater", {x.name, builder.scalar(threshold)});
    y = builder.add("Where", {above, x.name, builder.affine(x.name, slope, -slope * threshold)});
  } else {
    y = slope == 0 ? builder.add("Relu", {x.name}) : builder.add("LeakyRelu", {x.name}, {{"alpha", slope}});
  }
  return x.with(capped ? builder.add("Min", {y, builder.scalar(layer.number("max_value", 0))}) : y);
}

Value leaky_relu(Translator& to, const Layer& layer, const Value& x) {
  return x.with(to.builder.add("LeakyRelu", {x.name}, {{"alpha", negative_slope(layer, 0.3F)}}));
}

Value parametric_relu(Translator& to, const Layer& layer, const Value& x) {
  const std::string slopes = to.weight(layer, x.moved ? "moved_alpha" : "alpha",
                                       [&] { return Translator::aligned_with(x, weight_of(layer, 0, x.rank - 1)); });
  return x.with(to.builder.add("PRelu", {x.name, slopes}));
}

Value elu(Translator& to, const Layer& layer, const Value& x) {
  return x.with(to.builder.add("Elu", {x.name}, {{"alpha", layer.number("alpha", 1)}}));
}

Value softmax(Translator& to, const Layer& layer, const Value& x) {
  return x.with(to.builder.add("Softmax", {x.name}, {{"axis", x.stored_axis(only_axis(layer))}}));
}

Value rescaling(Translator& to, const Layer& layer, const Value& x) {
  std::string y = x.name;
  for (const auto& [key, type, neutral] : {std::tuple{"scale", "Mul", 1.0}, std::tuple{"offset", "Add", 0.0}}) {
    const auto found = layer.numbers.find(key);
    require(found != layer.numbers.end() && !found->second.empty(), "its {} is missing", key);
    const std::vector<double>& values = found->second;
    if (values == std::vector{neutral}) continue;
    y = to.builder.add(type, {y, along_axis(to, x, -1, make_tensor({std::ssize(values)}, values, DataType::Float32))});
  }
  return x.with(y);
}

Value normalization(Translator& to, const Layer& layer, const Value& x) {
  // The statistics were either given, or learnt by adapt().
  const auto statistic = [&](const char* key, size_t index) {
    const auto given = layer.numbers.find(key);
    if (given == layer.numbers.end()) return values_of<float>(weight_of(layer, index, layer.integers("axis").size()));
    return std::vector<float>(given->second.begin(), given->second.end());
  };
  const auto constant = [&](const std::vector<float>& values) {
    return along_axis(to, x, only_axis(layer), make_tensor({std::ssize(values)}, values));
  };
  std::vector<float> deviations = statistic("variance", 1);
  for (float& deviation : deviations) deviation = std::max(std::sqrt(deviation), 1e-7F);
  const std::string mean = constant(statistic("mean", 0));
  const std::string deviation = constant(deviations);
  ModelBuilder& builder = to.builder;
  if (layer.flag("invert")) return x.with(builder.add("Add", {builder.add("Mul", {x.name, deviation}), mean}));
  return x.with(builder.add("Div", {builder.add("Sub", {x.name, mean}), deviation}));
}

Value batch_normalization(Translator& to, const Layer& layer, const Value& input) {
  require(!layer.flag("mode"), "only mode 0 is supported");
  const int64_t axis = Value{.rank = input.rank}.stored_axis(only_axis(layer));
  require(axis == 1 || std::cmp_equal(axis + 1, input.rank),
          "only the first or last axis after the batch is supported");
  const Value x = axis == 1 ? to.plain(input) : to.moved(input);
  const size_t learnt = count_weights(layer).learnt;
  const Tensor& mean = weight_of(layer, learnt, 1);
  const auto affine = scale_and_offset(layer, mean.size());
  return x.with(to.builder.add(
      "BatchNormalization",
      {x.name, to.weight(layer, "gamma", [&] { return affine.first; }),
       to.weight(layer, "beta", [&] { return affine.second; }), to.weight(layer, "mean", [&] { return mean; }),
       to.weight(layer, "variance", [&] { return weight_of(layer, learnt + 1, 1); })},
      {{"epsilon", layer.number("epsilon", 1e-3F)}}));
}

Value layer_normalization(Translator& to, const Layer& layer, const Value& input) {
  require(!layer.flag("rms_scaling"), "the option rms_scaling is not supported");
  const Value x = to.plain(input);
  require(std::cmp_equal(x.stored_axis(only_axis(layer)) + 1, x.rank), "only the last axis is supported");
  ModelBuilder& builder = to.builder;
  const bool scaled = layer.flag("scale", true);
  // Without weights, nothing but the input tells the number of channels.
  const std::string scale =
      scaled ? to.weight(layer, "gamma", [&] { return weight_of(layer, 0, 1); })
             : builder.add("Expand", {builder.scalar(1), builder.add("Shape", {x.name}, {{"start", int64_t{-1}}})});
  std::vector<std::string> operands{x.name, scale};
  if (layer.flag("center", true)) {
    operands.push_back(to.weight(layer, "beta", [&] { return weight_of(layer, scaled ? 1 : 0, 1); }));
  }
  return x.with(builder.add("LayerNormalization", operands, {{"epsilon", layer.number("epsilon", 1e-3F)}}));
}

Values merge(Translator& to, const Layer& layer, const Values& inputs) {
  const Values operands = harmonised(to, inputs);
  const std::string type(std::ranges::find(kMerges, layer.type, &Name::first)->second);
  // An array among the arguments arrives as several numbers.
  const bool binary = type == "Sub" || type == "Div" || std::ranges::min(operands, {}, &Value::rank).rank == 0;
  require(!binary || operands.size() == 2, "only two tensors, or a tensor and one number, are supported");
  std::string y = operands.front().name;
  for (size_t index = 1; index < operands.size(); ++index) y = to.builder.add(type, {y, operands[index].name});
  if (layer.type == "Average") y = to.builder.affine(y, 1.0F / static_cast<float>(operands.size()));
  return {std::ranges::max(operands, {}, &Value::rank).with(y)};
}

Values concatenate(Translator& to, const Layer& layer, const Values& inputs) {
  const Values operands = harmonised(to, inputs);
  std::vector<std::string> parts;
  for (const Value& x : operands) parts.push_back(x.name);
  return {operands.front().with(to.builder.concat(parts, operands.front().stored_axis(only_axis(layer))))};
}

}  // namespace tercel::keras
