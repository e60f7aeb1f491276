#include "model/model.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>
#include <unordered_set>

namespace tercel {
namespace {

// In the order of DataType.
constexpr std::array<int64_t, 13> kOnnxTypes{1, 10, 16, 11, 3, 5, 6, 7, 2, 4, 12, 13, 9};

}  // namespace

std::optional<DataType> from_onnx_type(int64_t code) {
  const auto* found = std::ranges::find(kOnnxTypes, code);
  if (found == kOnnxTypes.end()) return std::nullopt;
  return static_cast<DataType>(found - kOnnxTypes.begin());
}

int64_t to_onnx_type(DataType type) { return kOnnxTypes.at(static_cast<size_t>(type)); }

const std::string& name_of(const Model::Node& node) {
  return node.name.empty() && !node.outputs.empty() ? node.outputs.front() : node.name;
}

std::vector<const Model::Body*> subgraphs_of(const Model::Node& node) {
  std::vector<const Model::Body*> bodies;
  for (const auto& [key, attribute] : node.attributes) {
    if (const auto* body = std::get_if<std::shared_ptr<const Model::Body>>(&attribute)) bodies.push_back(body->get());
  }
  return bodies;
}

std::string describe(const Model::Node& node) {
  return node.type.empty() ? name_of(node) : fmt::format("node {} ({})", name_of(node), node.type);
}

std::vector<std::string> names_read_by(const Model::Node& node) {
  std::set<std::string> names(node.inputs.begin(), node.inputs.end());
  for (const Model::Body* body : subgraphs_of(node)) {
    for (std::string& name : names_captured_by(*body)) names.insert(std::move(name));
  }
  names.erase("");
  return {names.begin(), names.end()};
}

std::vector<std::string> names_captured_by(const Model::Body& body) {
  std::unordered_set<std::string_view> defined;
  std::set<std::string> captured;
  const auto read = [&](const std::string& name) {
    if (!defined.contains(name) && !body.constants.contains(name)) captured.insert(name);
  };
  for (const TensorInfo& input : body.inputs) defined.insert(input.name);
  for (const Model::Node& node : body.nodes) {
    std::ranges::for_each(names_read_by(node), read);
    defined.insert(node.outputs.begin(), node.outputs.end());
  }
  for (const TensorInfo& output : body.outputs) read(output.name);
  return {captured.begin(), captured.end()};
}

}  // namespace tercel
