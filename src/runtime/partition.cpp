#include "runtime/partition.hpp"

#include <algorithm>
#include <map>
#include <ranges>
#include <unordered_map>

#include "ops/movement.hpp"
#include "ops/views.hpp"

namespace tercel {
namespace {

size_t backend_for(const Node& node, const Backends& backends) {
  const auto is_empty = [](const Value* value) { return value->size() == 0; };
  const bool has_elements = std::ranges::none_of(node.inputs, is_empty) && std::ranges::none_of(node.outputs, is_empty);
  size_t backend = 0;
  while (backend + 1 < backends.size() && !(has_elements && backends[backend]->accepts(node))) ++backend;
  return backend;
}

/// For each node, whether it is the first back end's, or moves data for one that is.
std::vector<bool> serving_first(const Graph& graph, const std::vector<size_t>& backend_of) {
  std::vector<bool> serves(graph.node_count());
  for (const Node* node : std::views::reverse(graph.nodes())) {
    serves[node->id] =
        is_data_movement(*node)
            ? std::ranges::any_of(node->output()->users, [&](const Node* user) -> bool { return serves[user->id]; })
            : backend_of[node->id] == 0;
  }
  return serves;
}

/// A coprocessor would copy what the processor can read through a view. So it keeps only the data movement that it
/// needs, and its results' Concats with what may turn their layout.
bool leaves_coprocessor(const Node& movement, bool serves) {
  const auto is_computed = [](const Value* input) { return input->producer != nullptr; };
  if (std::ranges::none_of(movement.inputs, is_computed)) return true;
  if (serves || movement.as<Concat>() != nullptr) return false;
  return movement.as<Slice>() != nullptr || !is_data_movement(*movement.inputs[0]->producer);
}

/// The back ends take turns, so turn t belongs to back end t modulo their number. A node runs in its back end's first
/// turn at which its operands are ready.
std::vector<size_t> assign_turns(const Graph& graph, const Backends& backends, bool has_coprocessor) {
  std::vector<size_t> backend_of(graph.node_count());
  for (const Node* node : graph.nodes()) {
    if (!is_data_movement(*node)) backend_of[node->id] = backend_for(*node, backends);
  }
  const std::vector<bool> serves = serving_first(graph, backend_of);
  std::vector<size_t> turns(graph.node_count());
  for (const Node* node : graph.nodes()) {
    size_t& turn = turns[node->id];
    for (const Value* input : node->inputs) {
      if (input->producer != nullptr) turn = std::max(turn, turns[input->producer->id]);
    }
    if (!is_data_movement(*node)) {
      turn += (backend_of[node->id] + backends.size() - turn % backends.size()) % backends.size();
    } else if (has_coprocessor && turn % backends.size() == 0 && leaves_coprocessor(*node, serves[node->id])) {
      ++turn;
    }
  }
  return turns;
}

/// Where the channels of the image that `value` was made from have got to, if they are still one axis.
std::optional<size_t> channel_axis(const Value* value) {
  const Node* node = value->producer;
  if (node == nullptr || !is_data_movement(*node)) return value->rank() == 4 ? std::optional(1) : std::nullopt;
  const Value* source = node->inputs[0];
  const std::optional<size_t> before = channel_axis(source);
  if (!before) return {};
  if (const auto* op = node->as<Transpose>()) return op->inverse().permutation[*before];
  if (node->as<Concat>() != nullptr || node->as<Slice>() != nullptr) return before;
  const auto outer = [](const Value* of, size_t axis) {
    return element_count(Shape(of->shape.begin(), of->shape.begin() + static_cast<ptrdiff_t>(axis)));
  };
  for (size_t axis = 0; axis < value->rank(); ++axis) {
    if (value->shape[axis] == source->shape[*before] && outer(value, axis) == outer(source, *before)) return axis;
  }
  return {};
}

/// A tensor passes between parts with its channels last, which is how both sides keep it.
std::optional<Transpose> crossing_of(const Value* value) {
  const std::optional<size_t> axis =
      value->producer != nullptr && !value->is_output ? channel_axis(value) : std::nullopt;
  if (!axis || *axis + 1 == value->rank()) return {};
  Axes order = all_axes(value->rank());
  std::erase(order, *axis);
  order.push_back(*axis);
  return Transpose{order};
}

/// As Graph::extract(), with the inputs and outputs as they cross.
Graph extract_channels_last(const Values& inputs, const std::vector<const Node*>& nodes, const Values& outputs) {
  Copier copier;
  Graph& part = copier.graph;
  for (const Value* input : inputs) {
    const std::optional<Transpose> turn = crossing_of(input);
    copier.copies[input] =
        turn ? part.add(turn->inverse(), {part.input(turn->infer({*input})[0])}) : part.input(*input);
  }
  for (const Node* node : nodes) copier.add(*node);
  Values results;
  for (const Value* output : outputs) {
    const std::optional<Transpose> turn = crossing_of(output);
    results.push_back(turn ? part.add(*turn, {copier[output]}) : copier[output]);
  }
  part.set_outputs(results);
  return std::move(part);
}

struct Turn {
  std::vector<const Node*> nodes;
  Values unchanged;  // Outputs of the graph that no node computes: they are copied.
};

Partitioning cut(const Graph& graph, const Backends& backends, bool has_coprocessor) {
  const std::vector<size_t> turn_of = assign_turns(graph, backends, has_coprocessor);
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
    part.graph = has_coprocessor ? extract_channels_last(inputs, members.nodes, outputs)
                                 : graph.extract(inputs, members.nodes, outputs);
    result.parts.push_back(std::move(part));
  }
  for (const Value* output : graph.outputs()) result.outputs.push_back(sources.at(output));
  return result;
}

}  // namespace

Partitioning partition(const Graph& graph, const Backends& backends) {
  if (!backends.front()->coprocessor()) return cut(graph, backends, false);
  Graph prepared = graph.clone();
  backends.front()->prepare(prepared);
  return cut(prepared, backends, true);
}

}  // namespace tercel
