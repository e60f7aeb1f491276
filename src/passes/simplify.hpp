#pragma once

#include <string>
#include <vector>

#include "graph/graph.hpp"

namespace tercel {

struct PassRecord {
  std::string name;
  size_t nodes_before = 0;
  size_t nodes_after = 0;
};

/// Runs the passes that pay on every device.
std::vector<PassRecord> simplify(Graph& graph);

}  // namespace tercel
