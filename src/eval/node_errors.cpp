#include "eval/node_errors.hpp"

#include <algorithm>
#include <cmath>
#include <deque>
#include <map>
#include <set>

#include "base/log.hpp"
#include "base/relative_error.hpp"
#include "ops/quantise.hpp"
#include "standard/as_model.hpp"
#include "standard/specialise.hpp"
#include "tercel/error.hpp"

namespace tercel::eval {
namespace {

/// Pairs the nodes of two graphs. Several that are alike are paired in their order.
std::vector<std::pair<const Node*, const Node*>> match(const Graph& tested, const Graph& baseline) {
  const auto key_of = [](const Node* node) {
    return std::tuple(node->name, std::string(node->op->name()), to_string(*node->output()));
  };
  std::map<decltype(key_of(nullptr)), std::deque<const Node*>> waiting;
  for (const Node* node : baseline.nodes()) waiting[key_of(node)].push_back(node);
  std::vector<std::pair<const Node*, const Node*>> pairs;
  for (const Node* node : tested.nodes()) {
    std::deque<const Node*>& alike = waiting[key_of(node)];
    if (alike.empty()) continue;
    // A view has no error of its own, and a layer runs on integers only together with its quantisation.
    const bool is_part =
        is_data_movement(*node) || node->as<Quantise>() != nullptr || node->as<Dequantise>() != nullptr;
    if (!is_part) pairs.emplace_back(node, alike.front());
    alike.pop_front();
  }
  return pairs;
}

std::vector<Tensor> run(const Graph& graph, const Target& target, std::span<const Tensor> inputs) {
  Runner runner(std::make_shared<Program>(std::make_shared<const Model::Body>(as_model(graph).body), target));
  return copies_of(runner.run(inputs));
}

/// Nothing where the device refuses its own result, as one does after an overflow.
std::vector<Tensor> try_to_run(const Graph& graph, const Target& target, std::span<const Tensor> inputs) {
  try {
    return run(graph, target, inputs);
  } catch (const Error& error) {
    log::warning("{}", error.what());
    return {};
  }
}

/// A node's error when it runs alone, with whatever lies between it and the `known` values.
double own_error(const Graph& graph, const Node* node, const Target& target,
                 const std::map<const Value*, Tensor>& known) {
  std::set<const Node*> needed{node};
  Values operands;
  std::vector<Tensor> tensors;
  for (std::vector pending{node}; !pending.empty();) {
    const Node* next = pending.back();
    pending.pop_back();
    for (const Value* input : next->inputs) {
      if (input->constant || std::ranges::count(operands, input) > 0) continue;
      if (known.contains(input)) {
        tensors.push_back(known.at(operands.emplace_back(input)));
      } else if (needed.insert(input->producer).second) {
        pending.push_back(input->producer);
      }
    }
  }
  std::vector<const Node*> nodes;
  std::ranges::copy_if(graph.nodes(), std::back_inserter(nodes),
                       [&](const Node* each) { return needed.contains(each); });
  return worst_error(try_to_run(graph.extract(operands, nodes, {node->output()}), target, tensors),
                     {&known.at(node->output()), 1});
}

}  // namespace

Graph simplified_graph(const Program& program, std::span<const Tensor> inputs) {
  Types types;
  for (const Tensor& input : inputs) types.push_back(type_of(input));
  Segment segment = specialise(program.body(), Position::start_of(program.body()), types, inputs);
  if (segment.end != Segment::End::Outputs) {
    log::info("leaving out the nodes from {} on, where a shape depends on data",
              describe(program.body().nodes[segment.next.node]));
  }
  simplify(segment.graph);
  return std::move(segment.graph);
}

std::vector<NodeError> node_errors(const Program& tested, const Program& baseline, std::span<const Tensor> inputs) {
  const Graph graph = simplified_graph(tested, inputs);
  const Graph other = simplified_graph(baseline, inputs);
  const auto pairs = match(graph, other);
  Values ours;
  Values theirs;
  for (const auto& [node, twin] : pairs) {
    ours.push_back(node->output());
    theirs.push_back(twin->output());
  }
  const std::vector<Tensor> expected =
      run(other.extract(other.inputs(), other.nodes(), theirs), baseline.target(), inputs);
  const std::vector<Tensor> actual =
      try_to_run(graph.extract(graph.inputs(), graph.nodes(), ours), tested.target(), inputs);

  std::map<const Value*, Tensor> known;
  for (size_t i = 0; i < inputs.size(); ++i) known[graph.inputs()[i]] = inputs[i];
  for (size_t i = 0; i < ours.size(); ++i) known[ours[i]] = expected[i];
  std::vector<NodeError> errors;
  for (size_t i = 0; i < ours.size(); ++i) {
    const Node* node = pairs[i].first;
    errors.push_back({node->name, std::string(node->op->name()), ours[i]->shape,
                      own_error(graph, node, tested.target(), known),
                      actual.empty() ? NAN : worst_error({&actual[i], 1}, {&expected[i], 1})});
  }
  return errors;
}

}  // namespace tercel::eval
