#pragma once

#include "backends/fpga/inference/designs.hpp"
#include "graph/graph.hpp"

namespace tercel::fpga {

/// Makes as much of a whole graph as possible into nodes that the core takes.
void lower_for_core(Graph& graph, const Geometry& core);

}  // namespace tercel::fpga
