#include "quantise/network.hpp"

#include <algorithm>
#include <ranges>
#include <set>

#include "base/numbers.hpp"
#include "formats/transposed.hpp"
#include "standard/specialise.hpp"

namespace tercel::quantise {
namespace {

bool has_flag(const Model::Node& node, std::string_view name) {
  const auto found = node.attributes.find(name);
  return found != node.attributes.end() && std::get<int64_t>(found->second) != 0;
}

bool has_plain_bias(const Model::Node& node) {
  return node.type != "MatMul" && std::ranges::all_of(std::array{"alpha", "beta"}, [&](const char* name) {
           return !node.attributes.contains(name) || std::get<float>(node.attributes.at(name)) == 1;
         });
}

/// `values` are the node's result, then its inputs.
std::optional<Layer> as_layer(const Model::Node& node, std::span<const Value* const> values) {
  const Value* result = values[0];
  const Value* weights = values[2];
  Layer layer{.input = values[1], .dense = node.type != "Conv"};
  if (!weights->constant || layer.input->constant || layer.input->type != DataType::Float32 || weights->size() == 0)
    return {};
  if (layer.dense) {
    if (weights->rank() != 2 || layer.input->rank() < 2 || has_flag(node, "transA")) return {};
    layer.transposed = !has_flag(node, "transB");
    const Tensor matrix = layer.transposed ? transposed(*weights->constant, {1, 0}) : *weights->constant;
    layer.weights = matrix.reshaped({matrix.shape()[0], matrix.shape()[1], 1, 1});
    layer.conv.window = Window(2);
  } else {
    if (weights->rank() != 4 || result->made_by<Conv>() == nullptr) return {};
    layer.weights = *weights->constant;
    layer.conv = *result->made_by<Conv>();
  }
  if (has_plain_bias(node) && values.size() == 3) layer.bias.resize(layer.filters());
  if (has_plain_bias(node) && values.size() == 4 && values[3]->constant && values[3]->shape == Shape{layer.filters()}) {
    layer.bias = values_of<float>(*values[3]->constant);
  }
  layer.multiplications = result->size() * layer.terms();
  return layer;
}

std::vector<std::string> heads_of(const Model::Body& body, std::span<const Layer> layers) {
  std::set<std::string> feeding;
  std::vector<std::string> heads;
  auto layer = layers.rbegin();
  for (size_t index = body.nodes.size(); index-- > 0;) {
    const Model::Node& node = body.nodes[index];
    const bool feeds =
        std::ranges::any_of(node.outputs, [&](const std::string& name) { return feeding.contains(name); });
    const bool is_layer = layer != layers.rend() && layer->node == index;
    if (is_layer) ++layer;
    if (is_layer && !feeds) heads.push_back(node.outputs[0]);
    if ((is_layer || feeds) && node.type != "Shape") {
      for (std::string& name : names_read_by(node)) feeding.insert(std::move(name));
    }
  }
  return heads;
}

}  // namespace

Model::Body ending_in(Model::Body body, const std::vector<std::string>& outputs) {
  std::set<std::string> needed(outputs.begin(), outputs.end());
  std::vector<Model::Node> kept;
  for (Model::Node& node : std::views::reverse(body.nodes)) {
    if (std::ranges::none_of(node.outputs, [&](const std::string& name) { return needed.contains(name); })) continue;
    for (std::string& name : names_read_by(node)) needed.insert(std::move(name));
    kept.push_back(std::move(node));
  }
  body.nodes.assign(kept.rbegin(), kept.rend());
  std::erase_if(body.constants, [&](const auto& entry) { return !needed.contains(entry.first); });
  body.outputs.clear();
  for (const std::string& name : outputs) body.outputs.push_back({.name = name, .ranked = false});
  return body;
}

Network::Network(const Model::Body& body, const Types& inputs, bool with_residuals) {
  const Segment first = specialise(body, Position::start_of(body), inputs);
  for (const Node* node : first.graph.nodes()) multiplications += node->flops() / 2;

  // The candidates' operands become outputs, which shows the values that they have in the graph.
  const size_t end = first.end == Segment::End::Outputs ? body.nodes.size() : first.next.node;
  std::vector<std::pair<size_t, size_t>> candidates;  // A node, and how many names it has.
  std::vector<std::string> names;
  for (size_t index = 0; index < end; ++index) {
    const Model::Node& node = body.nodes[index];
    if (node.type != "Conv" && node.type != "Gemm" && node.type != "MatMul") continue;
    const size_t before = names.size();
    names.push_back(node.outputs[0]);
    std::ranges::copy_if(node.inputs, std::back_inserter(names), [](const std::string& name) { return !name.empty(); });
    candidates.emplace_back(index, names.size() - before);
  }
  const size_t first_addend = names.size();
  for (const Model::Node& node : std::span(body.nodes).first(with_residuals ? end : 0)) {
    if (node.type == "Add") names.insert(names.end(), node.inputs.begin(), node.inputs.end());
  }
  const Model::Body probed = ending_in(body, names);
  graph = specialise(probed, Position::start_of(probed), inputs).graph;
  std::span values(graph.outputs());
  for (const auto& [index, count] : candidates) {
    if (std::optional<Layer> layer = as_layer(body.nodes[index], values.first(count))) {
      layers.emplace_back(*std::move(layer)).node = index;
    }
    values = values.subspan(count);
  }
  const auto is_read = [&](const Value* value) { return std::ranges::count(layers, value, &Layer::input) > 0; };
  for (size_t i = 0; i < values.size(); i += 2) {
    const Values pair{values[i], values[i + 1]};
    const auto is_image = [&](const Value* value) {
      return !value->constant && value->type == DataType::Float32 && value->rank() == 4 &&
             value->shape == pair[0]->shape;
    };
    if (!std::ranges::all_of(pair, is_image) || std::ranges::any_of(pair, is_read)) continue;
    // One that others need as well cannot stay inside its convolution.
    const size_t side = pair[0]->users.size() > 1 ? 0 : 1;
    residuals.push_back({names[first_addend + i + side], pair[side]});
  }
  heads = heads_of(body, layers);
}

}  // namespace tercel::quantise
