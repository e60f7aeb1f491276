#pragma once

#include "backends/cuda/bindings.hpp"

namespace tercel::cuda {

/// Whether lower() leaves only kernels of this node.
bool can_lower(const Node& node);

/// Rewrites a graph into operators that have bindings, chooses each tensor's type and layout, and lists the steps.
Schedule lower(Graph graph, const Target& target);

}  // namespace tercel::cuda
