#pragma once

#include "graph/graph.hpp"
#include "model/model.hpp"

namespace tercel {

/// A model whose nodes are the graph's primitives, so that a Program can run it. It cannot be saved.
Model as_model(const Graph& graph);

}  // namespace tercel
