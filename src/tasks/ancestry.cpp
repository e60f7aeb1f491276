#include "tasks/ancestry.hpp"

#include <algorithm>
#include <unordered_set>

namespace tercel::tasks {
namespace {

bool keeps_values(const Model::Node& node) {
  static const std::set<std::string_view> types{"Cast",           "DequantizeLinear", "Flatten", "Identity",
                                                "QuantizeLinear", "Reshape",          "Squeeze", "Unsqueeze"};
  return types.contains(node.type) && !node.inputs.empty();
}

/// Whether the inputs after the first are shapes or indices, whose arithmetic says nothing about the data.
bool has_one_data_input(const Model::Node& node) {
  static const std::set<std::string_view> types{"Expand", "Gather", "GatherElements", "GatherND", "Slice",
                                                "Split",  "Tile"};
  return keeps_values(node) || types.contains(node.type);
}

}  // namespace

Ancestry::Ancestry(const Model::Body& body) : body_(body) {
  for (const Model::Node& node : body.nodes) {
    for (const std::string& output : node.outputs) producers_[output] = &node;
  }
  producers_.erase("");
}

const Model::Node* Ancestry::producer(const std::string& value) const {
  const auto found = producers_.find(value);
  return found != producers_.end() ? found->second : nullptr;
}

const Model::Node* Ancestry::source(const std::string& value) const {
  const Model::Node* node = producer(value);
  while (node != nullptr && keeps_values(*node)) node = producer(node->inputs.front());
  return node;
}

bool Ancestry::made_by(const std::string& value, std::string_view type) const {
  const Model::Node* node = source(value);
  return node != nullptr && node->type == type;
}

Ancestry::Tail Ancestry::tail_of(const std::string& value) const {
  Tail tail;
  std::unordered_set<const Model::Node*> seen{nullptr};
  std::vector<const Model::Node*> pending{producer(value)};
  while (!pending.empty()) {
    const Model::Node* node = pending.back();
    pending.pop_back();
    if (!seen.insert(node).second || node->type == "Shape") continue;
    if (node->type.ends_with("Conv")) {
      // Quantised weights come through a Div and a DequantizeLinear.
      const std::string* name = &node->inputs.at(node->type == "QLinearConv" ? 3 : 1);
      while (producer(*name) != nullptr &&
             (producer(*name)->type == "Div" || producer(*name)->type == "DequantizeLinear")) {
        name = &producer(*name)->inputs.at(0);
      }
      const auto weights = body_.constants.find(*name);
      if (weights != body_.constants.end() && !weights->second.shape().empty()) {
        tail.filter_counts.insert(weights->second.shape().front());
      }
      continue;
    }
    tail.operators.insert(node->type);
    for (const std::string& input : node->inputs) {
      pending.push_back(producer(input));
      if (has_one_data_input(*node)) break;
    }
  }
  return tail;
}

bool Ancestry::uses(std::string_view type) const {
  return std::ranges::any_of(body_.nodes, [&](const Model::Node& node) { return node.type == type; });
}

}  // namespace tercel::tasks
