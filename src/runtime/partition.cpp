#include "runtime/partition.hpp"

#include <algorithm>
#include <map>
#include <unordered_map>

namespace tercel {
namespace {

size_t backend_for(const Node& node, const Backends& backends) {
  const auto is_empty = [](const Value* value) { return value->size() == 0; };
  const bool has_elements = std::ranges::none_of(node.inputs, is_empty) && std::ranges::none_of(node.outputs, is_empty);
  size_t backend = 0;
  while (backend + 1 < backends.size() && !(has_elements && backends[backend]->accepts(node))) ++backend;
  return backend;
}

/// The back ends take turns, so turn t belongs to back end t modulo their number. A node runs in its back end's first
/// turn at which its operands are ready.
std::vector<size_t> assign_turns(const Graph& graph, const Backends& backends) {
  std::vector<size_t> turns(graph.node_count());
  for (const Node* node : graph.nodes()) {
    size_t& turn = turns[node->id];
    for (const Value* input : node->inputs) {
      if (input->producer != nullptr) turn = std::max(turn, turns[input->producer->id]);
    }
    if (!is_data_movement(*node))
      turn += (backend_for(*node, backends) + backends.size() - turn % backends.size()) % backends.size();
  }
  return turns;
}

struct Turn {
  std::vector<const Node*> nodes;
  Values unchanged;  // Outputs of the graph that no node computes: they are copied.
};

}  // namespace

Partitioning partition(const Graph& graph, const Backends& backends) {
  const std::vector<size_t> turn_of = assign_turns(graph, backends);
  std::map<size_t, Turn> turns;
  for (const Node* node : graph.nodes()) turns[turn_of[node->id]].nodes.push_back(node);
  for (const Value* output : graph.outputs()) {
    if (output->producer == nullptr) turns[backends.size() - 1].unchanged.push_back(output);
  }

  Partitioning result;
  std::unordered_map<const Value*, Partitioning::Source> sources;
  for (size_t i = 0; i < graph.inputs().size(); ++i) sources[graph.inputs()[i]] = {.index = i};
  for (const auto& [turn, members] : turns) {
    Partitioning::Part part{.backend = turn % backends.size()};
    Values inputs;
    Values outputs = members.unchanged;
    std::vector<bool> taken(graph.value_count());
    const auto take = [&](const Value* value) {
      if (!sources.contains(value) || value->constant || taken[value->id]) return;
      taken[value->id] = true;
      inputs.push_back(value);
      part.inputs.push_back(sources[value]);
    };
    const auto is_elsewhere = [&, own = turn](const Node* user) { return turn_of[user->id] != own; };
    std::ranges::for_each(members.unchanged, take);
    for (const Node* node : members.nodes) {
      std::ranges::for_each(node->inputs, take);
      for (const Value* output : node->outputs) {
        if (output->is_output || std::ranges::any_of(output->users, is_elsewhere)) outputs.push_back(output);
      }
    }
    for (size_t i = 0; i < outputs.size(); ++i) sources[outputs[i]] = {result.parts.size(), i};
    part.graph = graph.extract(inputs, members.nodes, outputs);
    result.parts.push_back(std::move(part));
  }
  for (const Value* output : graph.outputs()) result.outputs.push_back(sources.at(output));
  return result;
}

}  // namespace tercel
