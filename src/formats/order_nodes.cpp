#include "formats/order_nodes.hpp"

#include <limits>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "base/fail.hpp"
#include "base/limits.hpp"

namespace tercel {
namespace {

/// For each node, the nodes that it reads.
using Predecessors = std::vector<std::vector<size_t>>;
/// The names that a body takes from outside, each with a reader to blame if nothing defines it.
using Captures = std::map<std::string, std::string, std::less<>>;

constexpr size_t kNoNode = std::numeric_limits<size_t>::max();

/// Each name of a body with the node that writes it; kNoNode for inputs and constants.
std::unordered_map<std::string_view, size_t> find_writers(const Model::Body& body) {
  std::unordered_map<std::string_view, size_t> writers;
  writers.reserve(body.inputs.size() + body.constants.size() + body.nodes.size());
  const auto define = [&](std::string_view name, size_t writer) {
    if (!writers.emplace(name, writer).second) fail("the name '{}' is defined twice", name);
  };
  for (const TensorInfo& input : body.inputs) define(input.name, kNoNode);
  for (const auto& [name, tensor] : body.constants) define(name, kNoNode);
  require(!writers.contains(""), "an input or a constant has no name");
  for (size_t index = 0; index < body.nodes.size(); ++index) {
    for (const std::string& name : body.nodes[index].outputs) {
      if (!name.empty()) define(name, index);
    }
  }
  return writers;
}

/// A depth-first walk with a stack of its own, since a chain can be as long as the model.
std::vector<Model::Node> sorted(std::vector<Model::Node> nodes, const Predecessors& predecessors) {
  enum class Mark : uint8_t { New, Open, Placed };
  std::vector<Mark> marks(nodes.size(), Mark::New);
  std::vector<std::pair<size_t, size_t>> path;  // A node, and how many of its predecessors have been visited.
  const auto visit = [&](size_t index) {
    if (marks[index] == Mark::Open) fail("{} depends on its own output: the graph has a cycle", describe(nodes[index]));
    if (marks[index] == Mark::Placed) return;
    marks[index] = Mark::Open;
    path.emplace_back(index, 0);
  };

  std::vector<Model::Node> result;
  result.reserve(nodes.size());
  for (size_t start = 0; start < nodes.size(); ++start) {
    visit(start);
    while (!path.empty()) {
      const auto [index, visited] = path.back();
      if (visited < predecessors[index].size()) {
        ++path.back().second;
        visit(predecessors[index][visited]);
      } else {
        marks[index] = Mark::Placed;
        result.push_back(std::move(nodes[index]));
        path.pop_back();
      }
    }
  }
  return result;
}

Captures order_body(Model::Body& body, int depth, size_t& node_count) {
  require(depth <= limits::kNesting, "subgraphs are nested past the limit of {} levels", limits::kNesting);
  node_count += body.nodes.size();
  require(node_count <= limits::kNodes, "the model is past the limit of {} nodes", limits::kNodes);

  const auto writers = find_writers(body);
  Captures captures;
  Predecessors predecessors(body.nodes.size());
  for (size_t index = 0; index < body.nodes.size(); ++index) {
    Model::Node& node = body.nodes[index];
    // False for a name from outside.
    const auto link = [&](const std::string& name) {
      const auto found = writers.find(name);
      if (found != writers.end() && found->second != kNoNode) predecessors[index].push_back(found->second);
      return found != writers.end();
    };
    for (const std::string& name : node.inputs) {
      if (!name.empty() && !link(name)) captures.try_emplace(name, describe(node));
    }
    for (auto& [key, attribute] : node.attributes) {
      auto* subgraph = std::get_if<std::shared_ptr<const Model::Body>>(&attribute);
      if (subgraph == nullptr) continue;
      auto ordered = std::make_shared<Model::Body>(**subgraph);
      for (const auto& [name, reader] : order_body(*ordered, depth + 1, node_count)) {
        if (!link(name)) captures.try_emplace(name, reader);
      }
      *subgraph = std::move(ordered);
    }
  }
  for (const TensorInfo& output : body.outputs) {
    if (!writers.contains(output.name)) captures.try_emplace(output.name, "an output");
  }
  body.nodes = sorted(std::move(body.nodes), predecessors);
  return captures;
}

}  // namespace

void order_nodes(Model::Body& body) {
  require(!body.outputs.empty(), "the model has no outputs");
  size_t node_count = 0;
  const Captures undefined = order_body(body, 0, node_count);
  if (!undefined.empty()) {
    fail("{} reads '{}', which nothing defines", undefined.begin()->second, undefined.begin()->first);
  }
}

}  // namespace tercel
