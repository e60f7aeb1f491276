// What concerns a model as a whole: its support, its Lambda layers, its inputs and its outputs.

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <set>

#include "base/fail.hpp"
#include "base/limits.hpp"
#include "formats/keras/layer_kinds.hpp"

namespace tercel::keras {
namespace {

/// Removes the text up to `separator`, and returns it.
std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view part = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(part.size() + 1, text.size()));
  return part;
}

/// A number or a fraction; NaN if it is neither.
double parse_fraction(std::string_view text) {
  const auto parse = [](std::string_view part) {
    double value = 0;
    const auto [end, error] = std::from_chars(part.data(), part.data() + part.size(), value);
    return error == std::errc() && end == part.data() + part.size() ? value : std::nan("");
  };
  const size_t slash = text.find('/');
  return slash == std::string_view::npos ? parse(text) : parse(text.substr(0, slash)) / parse(text.substr(slash + 1));
}

struct Replacement {
  double scale = 1;
  double offset = 0;
  bool used = false;
};

std::map<std::string, Replacement> parse_replacements(std::string setting) {
  std::erase(setting, ' ');
  std::map<std::string, Replacement> replacements;
  for (std::string_view rest = setting; !rest.empty();) {
    std::string_view entry = take_until(rest, ';');
    const std::string name(take_until(entry, '='));
    const Replacement replacement{parse_fraction(take_until(entry, ',')), parse_fraction(entry)};
    require(std::isfinite(replacement.scale) && std::isfinite(replacement.offset),
            "the setting lambda is '{}', but must be like NAME=1/127.5,-1", setting);
    replacements[name] = replacement;
  }
  return replacements;
}

struct Survey {
  std::map<std::string, Replacement> replacements;
  std::set<std::string> unsupported;
  std::vector<std::string> lambdas;

  void visit(Layer& layer) {
    const auto replacement = replacements.find(layer.name);
    if (layer.type == "Lambda" && replacement != replacements.end()) {
      layer.type = "Rescaling";
      layer.numbers["scale"] = {replacement->second.scale};
      layer.numbers["offset"] = {replacement->second.offset};
      replacement->second.used = true;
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

void prepare(Layer& model, std::string_view lambdas) {
  Survey survey{parse_replacements(std::string(lambdas))};
  survey.visit(model);
  for (const auto& [name, replacement] : survey.replacements) {
    require(replacement.used, "the setting lambda names '{}', which is not a Lambda layer of this model", name);
  }
  require(survey.unsupported.empty(), "these Keras layers are not supported: {}; export the model to ONNX from Keras",
          fmt::join(survey.unsupported, ", "));
  if (!survey.lambdas.empty()) {
    fail(
        "Python code is never run, and these Lambda layers hold some: {}. If a layer computes x * SCALE + OFFSET, "
        "replace it: --lambda {}=1/127.5,-1",
        fmt::join(survey.lambdas, ", "), survey.lambdas.front());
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
