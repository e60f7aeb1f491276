// Reads the JSON of Keras 1, 2 and 3 into one form.

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <unordered_map>

#include "base/fail.hpp"
#include "base/limits.hpp"
#include "formats/keras/layer.hpp"
#include "formats/order_nodes.hpp"

namespace tercel::keras {
namespace {

using nlohmann::json;
using Renaming = std::pair<std::string_view, std::string_view>;

constexpr auto kNewTypes = std::to_array<Renaming>({{"Convolution", "Conv"},
                                                    {"AtrousConvolution", "Conv"},
                                                    {"Functional", "Model"},
                                                    {"Sequential", "Model"},
                                                    {"TrueDivide", "Divide"}});
// Keras 1's Merge layer has a mode, and the operators on Keras 2's tensors name a function.
constexpr auto kMergeTypes = std::to_array<Renaming>({{"sum", "Add"},
                                                      {"mul", "Multiply"},
                                                      {"ave", "Average"},
                                                      {"max", "Maximum"},
                                                      {"concat", "Concatenate"},
                                                      {"__operators__.add", "Add"},
                                                      {"math.add", "Add"},
                                                      {"math.subtract", "Subtract"},
                                                      {"math.multiply", "Multiply"},
                                                      {"math.truediv", "Divide"}});
constexpr auto kNewKeys = std::to_array<Renaming>({{"atrous_rate", "dilation_rate"},
                                                   {"batch_input_shape", "batch_shape"},
                                                   {"bias", "use_bias"},
                                                   {"border_mode", "padding"},
                                                   {"build_input_shape", "batch_shape"},
                                                   {"concat_axis", "axis"},
                                                   {"input_dtype", "dtype"},
                                                   {"nb_filter", "filters"},
                                                   {"output_dim", "units"},
                                                   {"subsample", "strides"}});

std::string renamed(std::span<const Renaming> table, std::string_view name, std::string_view fallback) {
  const auto found = std::ranges::find(table, name, &Renaming::first);
  return std::string(found == table.end() ? fallback : found->second);
}

void check_depth(int depth) {
  require(depth <= limits::kNesting, "the configuration is nested past the limit of {} levels", limits::kNesting);
}

/// Keras 3 and late Keras 2 wrap some tuples in an object.
const json& unwrapped(const json& value) {
  return value.is_object() && value.value("class_name", "") == "__tuple__"
             ? (value.contains("items") ? value.at("items") : value.at("config"))
             : value;
}

/// False if `wrapped` holds anything but numbers.
bool flatten(const json& wrapped, std::vector<double>& numbers, int depth) {
  check_depth(depth);
  const json& value = unwrapped(wrapped);
  if (value.is_array()) {
    return std::ranges::all_of(value, [&](const json& item) { return flatten(item, numbers, depth + 1); });
  }
  if (value.is_object() && value.contains("config") && value.at("config").contains("value")) {  // An array.
    return flatten(value.at("config").at("value"), numbers, depth + 1);
  }
  if (value.is_boolean()) numbers.push_back(value.get<bool>() ? 1 : 0);
  if (value.is_number()) numbers.push_back(value.get<double>());
  if (value.is_null()) numbers.push_back(kOpenDimension);
  return value.is_primitive() && !value.is_string();
}

/// A reference to a layer's result as the file spells it: the layer, which of its calls, which of its outputs.
struct Reference {
  std::string layer;
  int64_t call = 0;
  Operand operand;
};

/// Finds the references and numbers among a call's arguments, in order.
void collect(const json& value, std::vector<Reference>& found, int depth = 0) {
  check_depth(depth);
  if (value.is_number()) {
    found.push_back({.operand = {.number = value.get<float>()}});
  } else if (value.contains("keras_history")) {
    collect(value.at("keras_history"), found, depth + 1);
  } else if (value.is_array() && value.size() >= 3 && value[0].is_string() && value[1].is_number_integer()) {
    if (value[0] == "_CONSTANT_VALUE") {
      collect(value[2], found, depth + 1);
    } else {
      require(value[2].is_number_unsigned(), "a connection between layers has an index that is no whole number");
      found.push_back({value[0].get<std::string>(), value[1].get<int32_t>(), {.output = value[2].get<size_t>()}});
    }
    if (value.size() > 3) collect(value[3], found, depth + 1);
  } else if (value.is_structured()) {
    require(!value.contains("training") || value.at("training") != true,
            "a layer is called with training=True, which is not supported");
    for (const json& item : value) collect(item, found, depth + 1);
  }
}

std::string step_name(const std::string& layer, int64_t call) { return fmt::format("{}#{}", layer, call); }

void connect_sequential(Layer& model) {
  model.steps.push_back({.name = "input"});
  for (size_t index = 0; index < model.children.size(); ++index) {
    model.steps.push_back({std::to_string(index), index, {{model.steps.back().name}}});
  }
  model.inputs = {{model.steps.front().name}};
  model.outputs = {{model.steps.back().name}};
}

/// A layer that is called twice is listed once, so the file's order need not be one that can run.
void order_steps(Layer& model) {
  Model::Body body;
  std::unordered_map<std::string, Step> steps;
  for (Step& step : model.steps) {
    const Layer& layer = model.children[step.layer];
    Model::Node& node =
        body.nodes.emplace_back(Model::Node{.name = layer.name, .type = layer.saved_type, .outputs = {step.name}});
    for (const Operand& operand : step.operands) node.inputs.push_back(operand.step);
    steps.emplace(node.outputs.front(), std::move(step));
  }
  for (const Operand& output : model.outputs) body.outputs.push_back({output.step});
  order_nodes(body);
  std::ranges::transform(body.nodes, model.steps.begin(),
                         [&](const Model::Node& node) { return steps.at(node.outputs.front()); });
}

void connect_functional(Layer& model, const json& config) {
  std::vector<std::vector<Reference>> lists;  // Of each step, then of the inputs and the outputs.
  std::unordered_map<std::string, std::pair<const Layer*, int64_t>> last_calls;
  bool is_keras_3 = false;
  for (size_t index = 0; index < model.children.size(); ++index) {
    const Layer& layer = model.children[index];
    const json& calls = config.at("layers").at(index).at("inbound_nodes");
    int64_t count = 0;
    const auto add_step = [&] {
      model.steps.push_back({step_name(layer.name, count++), index});
      return &lists.emplace_back();
    };
    if (layer.type == "InputLayer") add_step();
    for (const json& call : calls) {
      is_keras_3 = is_keras_3 || call.contains("args");
      within(layer.describe(), [&] { collect(call, *add_step()); });
      require(lists.size() <= limits::kLayers, "the model is past the limit of {} layers", limits::kLayers);
    }
    last_calls[layer.name] = {&layer, count - 1};
  }
  collect(config.at("input_layers"), lists.emplace_back());
  collect(config.at("output_layers"), lists.emplace_back());

  // Keras 1 and 2 count the making of most nested models as their call 0, and Keras 3 does so among the outputs only.
  // The last call is always referred to, which shows where the count starts.
  std::unordered_map<std::string, int64_t> first_calls;
  for (std::vector<Reference>& list : lists) {
    for (Reference& reference : list) {
      const auto last = last_calls.find(reference.layer);
      if (last == last_calls.end()) continue;
      const auto& [layer, last_call] = last->second;
      if (is_keras_3 && &list == &lists.back() && layer->saved_type == "Functional" && reference.call > 0)
        --reference.call;
      first_calls[reference.layer] = std::max(first_calls[reference.layer], reference.call - last_call);
    }
  }
  const auto operands_of = [&](std::vector<Reference>& list) {
    std::vector<Operand> operands;
    for (auto& [layer, call, operand] : list) {
      if (!operand.number) operand.step = step_name(layer, call - first_calls[layer]);
      operands.push_back(operand);
    }
    return operands;
  };
  for (size_t index = 0; index < model.steps.size(); ++index) model.steps[index].operands = operands_of(lists[index]);
  model.inputs = operands_of(lists[model.steps.size()]);
  model.outputs = operands_of(lists.back());
  order_steps(model);
}

void set_type(Layer& layer) {
  layer.type = layer.saved_type;
  for (size_t dimensions = 1; dimensions <= 3 && layer.dimensions == 0; ++dimensions) {
    const size_t at = layer.type.find(fmt::format("{}D", dimensions));
    if (at == std::string::npos) continue;
    layer.type.erase(at, 2);
    layer.dimensions = dimensions;
  }
  layer.type = renamed(kNewTypes, layer.type, layer.type);
  if (layer.type == "Merge" || layer.type == "TFOpLambda") {
    const std::string operation = layer.text(layer.type == "Merge" ? "mode" : "function", "");
    layer.saved_type += fmt::format(" {:.40}", operation);
    layer.type = renamed(kMergeTypes, operation, layer.type);
  }
}

Layer parse_layer(const json& saved, int depth, size_t& count) {
  check_depth(depth);
  require(++count <= limits::kLayers, "the model is past the limit of {} layers", limits::kLayers);
  Layer layer{.saved_type = saved.at("class_name").get<std::string>()};
  const json& config = saved.at("config");
  const auto add_child = [&](const json& child) { layer.children.push_back(parse_layer(child, depth + 1, count)); };

  if (config.is_object()) {
    for (const auto& [key, value] : config.items()) {
      const std::string name = renamed(kNewKeys, key, key);
      if (value.is_string()) {
        layer.texts[name] = value.get<std::string>();
      } else if (key.ends_with("activation") && value.is_object()) {
        // A function by its name, or a layer.
        const json& inner = value.at("config");
        layer.texts[name] = inner.is_string() ? inner.get<std::string>() : "layer";
        if (!inner.is_string()) add_child(value);
      } else if (std::vector<double> numbers; !value.is_null() && flatten(value, numbers, 0)) {
        layer.numbers[name] = std::move(numbers);
      }
    }
  }
  if (layer.text("dim_ordering", "") == "th") layer.texts["data_format"] = "channels_first";
  layer.name = saved.value("name", layer.text("name", layer.saved_type));
  set_type(layer);

  if (layer.type == "Model") {
    for (const json& child : config.is_array() ? config : config.at("layers")) add_child(child);
    require(!layer.children.empty(), "{} has no layers", layer.describe());
    layer.saved_type == "Sequential" ? connect_sequential(layer) : connect_functional(layer, config);
  } else if (layer.type == "TimeDistributed") {
    add_child(config.at("layer"));
  } else if (layer.type == "Bidirectional") {
    add_child(config.at("layer"));
    add_child(config.contains("backward_layer") ? config.at("backward_layer") : config.at("layer"));
    layer.children.back().numbers["go_backwards"] = {layer.children.front().flag("go_backwards") ? 0.0 : 1.0};
  }
  return layer;
}

}  // namespace

Layer parse_config(std::string_view text) {
  require(text.size() <= limits::kDescriptionBytes, "the configuration is past the limit of {} MiB",
          limits::kDescriptionBytes >> 20U);
  try {
    size_t count = 0;
    Layer model = parse_layer(json::parse(text), 0, count);
    require(model.type == "Model",
            "the model is of its own class {}, whose code the file does not hold; export it to ONNX from Keras",
            model.saved_type);
    return model;
  } catch (const json::exception& error) {
    fail("the configuration is damaged: {:.200}", error.what());
  }
}

std::string parse_version(std::string_view text) {
  const json metadata = json::parse(text, nullptr, false);
  require(metadata.contains("keras_version") && metadata.at("keras_version").is_string(), "the metadata is damaged");
  return metadata.at("keras_version").get<std::string>();
}

}  // namespace tercel::keras
