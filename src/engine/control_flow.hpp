#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "model/model.hpp"

namespace tercel {

/// Runs the subgraph in one of a node's attributes on its own inputs, and returns tensors of the caller's own.
using RunSubgraph = std::function<std::vector<Tensor>(std::string_view attribute, std::vector<Tensor> inputs)>;

/// Runs an If, a Loop, or a node whose outputs' shapes depend on data. An input that it leaves out is not read.
std::vector<Tensor> run_host_node(const Model::Node& node, const std::vector<Tensor>& inputs,
                                  const RunSubgraph& run_subgraph);

}  // namespace tercel
