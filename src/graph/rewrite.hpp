#pragma once

#include <functional>
#include <limits>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "graph/graph.hpp"

namespace tercel {

/// Values to replace, each with its replacement. Empty where a rule does not apply.
using Patch = std::vector<std::pair<const Value*, const Value*>>;

/// A rule looks at a node and what surrounds it, adds the nodes that it wants, and proposes them. It edits nothing, and
/// adds nodes only once it knows that it applies.
struct Rule {
  std::string_view name;
  std::function<Patch(Graph&, const Node&)> propose;
};

/// The usual patch: `node` has one output, and `value` takes its place.
inline Patch replace(const Node& node, const Value* value) { return {{node.output(), value}}; }

/// Applies the rules, the first that fits each node, until none does, and drops dead nodes. Returns the number of
/// patches. A replacement of another type or shape is refused. A faulty patch is found by bisecting `max_patches`.
size_t rewrite(Graph& graph, std::span<const Rule> rules, size_t max_patches = std::numeric_limits<size_t>::max());

}  // namespace tercel
