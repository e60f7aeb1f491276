// What concerns a model as a whole: its support, its Lambda layers, its inputs and its outputs.

#include <algorithm>
#include <set>

#include "base/fail.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"
#include "formats/keras/layer_kinds.hpp"

namespace tercel::keras {
namespace {

constexpr std::string_view kLambdaKey = "lambda.";

/// A number, or a fraction such as 1/255.
double parse_fraction(std::string_view text) {
  const size_t slash = text.find('/');
  if (slash == std::string_view::npos) return parse_number(text);
  const double divisor = parse_number(text.substr(slash + 1));
  require(divisor != 0, "`{}` divides by zero", text);
  return parse_number(text.substr(0, slash)) / divisor;
}

void replace_lambda(Layer& layer, std::string_view setting) {
  const std::vector<std::string_view> parts = split(setting, ", ");
  require(parts.size() == 2, "`{}` is not a scale and an offset, such as 1/127.5,-1", setting);
  layer.type = "Rescaling";
  layer.numbers["scale"] = {parse_fraction(parts[0])};
  layer.numbers["offset"] = {parse_fraction(parts[1])};
}

struct Survey {
  const Settings& settings;
  std::set<std::string> used;
  std::set<std::string> unsupported;
  std::vector<std::string> lambdas;

  void visit(Layer& layer) {
    const std::string key = std::string(kLambdaKey) + layer.name;
    if (layer.type == "Lambda" && settings.contains(key)) {
      within("the setting " + key, [&] { replace_lambda(layer, settings.at(key)); });
      used.insert(key);
    } else if (layer.type == "Lambda") {
      lambdas.push_back(layer.name);
    } else if (kind_of(layer) == nullptr) {
      unsupported.insert(layer.saved_type);
    }
    for (Layer& child : layer.children) visit(child);
  }
};

/// The layer that declares a Sequential model's input: its first, or else the model itself.
const Layer* declaring_input(const Layer& layer) {
  const Layer* inner = layer.type == "Model" ? declaring_input(layer.children.front()) : nullptr;
  if (inner != nullptr) return inner;
  return layer.numbers.contains("batch_shape") ? &layer : nullptr;
}

Value add_input(Translator& to, const Layer* layer) {
  require(layer != nullptr && layer->numbers.contains("batch_shape"),
          "the model does not state its input's shape; give it an Input layer and save it again");
  TensorInfo info{.name = layer->type == "InputLayer" ? layer->name : "input", .shape = layer->integers("batch_shape")};
  require(!info.name.empty() && !info.shape.empty() && info.shape.size() <= limits::kRank &&
              std::ranges::min(info.shape) >= kOpenDimension,
          "the input '{}' has no valid name and shape", info.name);
  // Any other type is a policy for arithmetic, which here is float32's.
  for (const DataType type :
       {DataType::UInt8, DataType::Int32, DataType::Int64, DataType::Float16, DataType::Float64}) {
    if (layer->text("dtype", "") == name_of(type)) info.type = type;
  }
  to.builder.begin_layer(info.name);
  const std::string x = to.builder.input(info);
  const bool is_float32 = info.type == DataType::Float32;
  return {is_float32 ? x : to.builder.add("Cast", {x}, {{"to", to_onnx_type(DataType::Float32)}}), info.shape.size()};
}

}  // namespace

void prepare(Layer& model, const Settings& settings) {
  Survey survey{settings};
  survey.visit(model);
  require(survey.unsupported.empty(), "these Keras layers are not supported: {}; export the model to ONNX from Keras",
          join(survey.unsupported, ", "));
  if (!survey.lambdas.empty()) {
    fail(
        "Python code is never run, and these Lambda layers hold some: {}. If one computes x * SCALE + OFFSET, replace "
        "it with --set {}{}=SCALE,OFFSET (such as 1/127.5,-1)",
        join(survey.lambdas, ", "), kLambdaKey, survey.lambdas.front());
  }
  for (const auto& [key, value] : settings) {
    require(!key.starts_with(kLambdaKey) || survey.used.contains(key), "the setting {} names no Lambda layer", key);
  }
}

Model translate(const Layer& model, Dialect dialect) {
  Model result;
  Translator to(result.body, dialect);
  std::map<std::string_view, const Layer*> layers;
  for (const Step& step : model.steps) layers[step.name] = &model.children[step.layer];

  Values inputs;
  for (const Operand& input : model.inputs) {
    inputs.push_back(add_input(to, model.saved_type == "Sequential" ? declaring_input(model) : layers[input.step]));
  }
  const Values outputs = kind_of(model)->general(to, model, inputs);
  for (size_t index = 0; index < outputs.size(); ++index) {
    const Layer* layer = layers[model.outputs[index].step];
    require(layer != nullptr && !layer->name.empty(), "an output comes from no layer with a name");
    to.builder.output(to.plain(outputs[index]).name,
                      {.name = layer->name, .shape = Shape(outputs[index].rank, kOpenDimension)});
  }
  return result;
}

}  // namespace tercel::keras
