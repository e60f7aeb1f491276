#pragma once

#include <memory>
#include <vector>

#include "runtime/backend.hpp"

namespace tercel {

/// Back ends in order of preference. The last takes whatever the others decline.
using Backends = std::vector<std::shared_ptr<const Backend>>;

/// A graph cut into parts that each run on one back end, one after another.
struct Partitioning {
  /// An output of an earlier part, or an input of the whole graph.
  struct Source {
    static constexpr size_t kGraphInput = SIZE_MAX;
    size_t part = kGraphInput;
    size_t index = 0;
  };

  struct Part {
    size_t backend = 0;
    Graph graph;
    std::vector<Source> inputs;
  };

  std::vector<Part> parts;
  std::vector<Source> outputs;  ///< Always of a part.
};

/// Gives each node to the first back end that accepts it, in as few parts as the dependencies allow. Data movement
/// stays where its operands are. Beside a coprocessor, images pass between the parts as NHWC.
Partitioning partition(const Graph& graph, const Backends& backends);

}  // namespace tercel
