// The table of layers, with those that only rearrange.

#include "formats/keras/layer_kinds.hpp"

#include <algorithm>
#include <array>
#include <unordered_map>

#include "base/fail.hpp"
#include "base/limits.hpp"

namespace tercel::keras {
namespace {

Value identity(Translator& /*to*/, const Layer& /*layer*/, const Value& x) { return x; }

Value flatten(Translator& to, const Layer& layer, const Value& x) {
  // Keras flattens with the channels last, whatever the data format.
  Value ordered = to.plain(x);
  if (layer.channels_first() && x.rank > 2) ordered = to.plain({ordered.name, x.rank, true});
  return {to.builder.add("Flatten", {ordered.name}), 2};
}

Value reshape(Translator& to, const Layer& layer, const Value& x) {
  Integers shape = layer.integers("target_shape");
  shape.insert(shape.begin(), 0);
  return {to.builder.reshape(to.plain(x).name, shape), shape.size()};
}

Value permute(Translator& to, const Layer& layer, const Value& x) {
  Integers axes{0};
  for (const int64_t axis : layer.integers("dims")) axes.push_back(x.stored_axis(axis));
  require(axes.size() == x.rank, "its input has {} dimensions", x.rank);
  return {to.builder.transpose(x.name, axes), x.rank};
}

Value repeat_vector(Translator& to, const Layer& layer, const Value& x) {
  const Integers times = layer.integers("n");
  require(x.rank == 2 && times.size() == 1, "it needs vectors and a count");
  return {to.builder.add("Expand", {to.builder.reshape(x.name, {0, 1, -1}), to.builder.integers({1, times[0], 1})}), 3};
}

Values model(Translator& to, const Layer& layer, const Values& inputs) {
  require(inputs.size() == layer.inputs.size(), "it takes {} inputs, but is given {}", layer.inputs.size(),
          inputs.size());
  std::unordered_map<std::string_view, Values> results;
  for (size_t index = 0; index < inputs.size(); ++index) results[layer.inputs[index].step] = {inputs[index]};
  const auto values_of = [&](const std::vector<Operand>& operands) {
    Values values;
    for (const Operand& operand : operands) {
      if (operand.number) {
        values.push_back({to.builder.scalar(*operand.number)});
        continue;
      }
      const Values& result = results[operand.step];
      require(operand.output < result.size(), "{} has no output {}", operand.step, operand.output);
      values.push_back(result[operand.output]);
    }
    return values;
  };
  for (const Step& step : layer.steps) {
    if (!step.operands.empty()) results[step.name] = to.apply(layer.children[step.layer], values_of(step.operands));
  }
  return values_of(layer.outputs);
}

constexpr auto kKinds = std::to_array<LayerKind>({
    {"Model", nullptr, model},
    {"Dense", dense, nullptr, 1},
    {"Conv", convolution, nullptr, 1},
    {"DepthwiseConv", depthwise_convolution, nullptr, 1},
    {"SeparableConv", separable_convolution, nullptr, 2},
    {"ConvTranspose", transposed_convolution, nullptr, 1},
    {"LSTM", nullptr, recurrent, 2},
    {"GRU", nullptr, recurrent, 2},
    {"SimpleRNN", nullptr, recurrent, 2},
    {"Bidirectional", bidirectional},
    {"TimeDistributed", time_distributed},
    {"MaxPooling", pooling},
    {"AveragePooling", pooling},
    {"GlobalMaxPooling", global_pooling},
    {"GlobalAveragePooling", global_pooling},
    {"UpSampling", up_sampling},
    {"Resizing", resizing},
    {"ZeroPadding", zero_padding},
    {"Cropping", cropping},
    {"Flatten", flatten},
    {"Reshape", reshape},
    {"Permute", permute},
    {"RepeatVector", repeat_vector},
    {"Activation", activation},
    {"ReLU", relu},
    {"Relu", relu},
    {"ThresholdedReLU", relu},
    {"LeakyReLU", leaky_relu},
    {"PReLU", parametric_relu},
    {"ELU", elu},
    {"Softmax", softmax},
    {"Rescaling", rescaling},
    {"Normalization", normalization},
    {"BatchNormalization", batch_normalization},
    {"LayerNormalization", layer_normalization},
    {"Add", nullptr, merge},
    {"Subtract", nullptr, merge},
    {"Multiply", nullptr, merge},
    {"Divide", nullptr, merge},
    {"Average", nullptr, merge},
    {"Maximum", nullptr, merge},
    {"Minimum", nullptr, merge},
    {"Concatenate", nullptr, concatenate},
    {"InputLayer", identity},
    {"Identity", identity},
    // These act in training only.
    {"ActivityRegularization", identity},
    {"AlphaDropout", identity},
    {"Dropout", identity},
    {"GaussianDropout", identity},
    {"GaussianNoise", identity},
    {"SpatialDropout", identity},
    {"RandomBrightness", identity},
    {"RandomContrast", identity},
    {"RandomFlip", identity},
    {"RandomRotation", identity},
    {"RandomTranslation", identity},
    {"RandomZoom", identity},
});

}  // namespace

const LayerKind* kind_of(const Layer& layer) {
  const auto* kind = std::ranges::find(kKinds, layer.type, &LayerKind::type);
  return kind == kKinds.end() ? nullptr : kind;
}

WeightCount count_weights(const Layer& layer) {
  const auto one_if = [&](std::string_view key) -> size_t { return layer.flag(key, true) ? 1 : 0; };
  if (layer.type == "BatchNormalization") return {one_if("scale") + one_if("center"), 2};
  if (layer.type == "LayerNormalization") return {one_if("scale") + one_if("center")};
  if (layer.type == "Normalization") return {0, layer.numbers.contains("mean") ? 0U : 3U};
  if (layer.type == "PReLU") return {1};
  const size_t kernels = kind_of(layer)->kernels;
  return {kernels == 0 ? 0 : kernels + one_if("use_bias")};
}

Values Translator::apply(const Layer& layer, const Values& operands) {
  // Nested models that are each called twice multiply.
  require(++calls_ <= limits::kLayers, "the model is past the limit of {} layers", limits::kLayers);
  return within(layer.describe(), [&] {
    builder.begin_layer(layer.name);
    const LayerKind& kind = *kind_of(layer);
    require(kind.general != nullptr || (operands.size() == 1 && operands.front().rank > 0), "it takes one tensor");
    Values results = kind.general != nullptr ? kind.general(*this, layer, operands)
                                             : Values{kind.unary(*this, layer, operands.front())};
    for (const Value& result : results) {
      require(result.rank <= limits::kRank, "its result has {} dimensions; the limit is {}", result.rank,
              limits::kRank);
    }
    return results;
  });
}

}  // namespace tercel::keras
