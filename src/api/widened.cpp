#include "api/widened.hpp"

#include <set>
#include <utility>

#include "base/numbers.hpp"

namespace tercel {
namespace {

using Names = std::set<std::string>;

bool is_narrow(std::optional<DataType> type) { return type == DataType::Float16 || type == DataType::BFloat16; }

Tensor widened(const Tensor& tensor) { return is_narrow(tensor.type()) ? convert(tensor, DataType::Float32) : tensor; }

/// The `edges` are the model's narrow inputs and outputs. Inside it, their wide twins stand for them.
std::string inside(const std::string& name, const Names& edges) {
  return edges.contains(name) ? name + "/as_float32" : name;
}

void widen(Model::Body& body, const Names& edges);

void widen(Model::Node& node, const Names& edges) {
  for (auto* names : {&node.inputs, &node.outputs}) {
    for (std::string& name : *names) name = inside(name, edges);
  }
  for (auto& [key, attribute] : node.attributes) {
    const bool names_a_type = (key == "to" && node.type == "Cast") || key == "dtype" || key == "output_datatype";
    if (auto* code = std::get_if<int64_t>(&attribute); code != nullptr && names_a_type) {
      if (is_narrow(from_onnx_type(*code))) *code = to_onnx_type(DataType::Float32);
    } else if (auto* tensor = std::get_if<Tensor>(&attribute)) {
      *tensor = widened(*tensor);
    } else if (auto* subgraph = std::get_if<std::shared_ptr<const Model::Body>>(&attribute)) {
      auto body = std::make_shared<Model::Body>(**subgraph);
      widen(*body, edges);
      *subgraph = body;
    }
  }
}

void widen(Model::Body& body, const Names& edges) {
  for (auto* infos : {&body.inputs, &body.outputs}) {
    for (TensorInfo& info : *infos) {
      info.name = inside(info.name, edges);
      if (is_narrow(info.type)) info.type = DataType::Float32;
    }
  }
  for (const auto& [name, tensor] : std::exchange(body.constants, {}))
    body.constants.emplace(inside(name, edges), widened(tensor));
  for (Model::Node& node : body.nodes) widen(node, edges);
}

}  // namespace

Model widened(Model model) {
  Model::Body& body = model.body;
  const std::vector<TensorInfo> inputs = body.inputs;
  const std::vector<TensorInfo> outputs = body.outputs;
  if (body.nodes.empty()) return model;
  // An ONNX file holds one opset, so the new nodes take the model's.
  const auto cast = [opset = body.nodes.front().opset](const std::string& from, const std::string& to, DataType type) {
    return Model::Node{to, "Cast", opset, {from}, {to}, {{"to", to_onnx_type(type)}}};
  };
  Names edges;
  std::vector<Model::Node> first;
  std::vector<Model::Node> last;
  for (const TensorInfo& input : inputs) {
    if (is_narrow(input.type) && edges.insert(input.name).second)
      first.push_back(cast(input.name, inside(input.name, edges), DataType::Float32));
  }
  for (const TensorInfo& output : outputs) {
    if (is_narrow(output.type) && edges.insert(output.name).second)
      last.push_back(cast(inside(output.name, edges), output.name, output.type));
  }
  widen(body, edges);
  body.nodes.insert_range(body.nodes.begin(), first);
  body.nodes.append_range(last);
  body.inputs = inputs;
  body.outputs = outputs;
  return model;
}

}  // namespace tercel
