#pragma once

#include <span>
#include <string>
#include <vector>

#include "engine/program.hpp"

namespace tercel::eval {

struct NodeError {
  std::string name;
  std::string op;
  Shape shape;
  double own = 0;          ///< Given the baseline's operands, so that errors do not add up.
  double accumulated = 0;  ///< Given its own side's.
};

/// The relative error of each node that both programs' simplified graphs have, by name, operator and shape. What only
/// `tested` has, such as quantisation, counts towards the nodes that it feeds. It stops where a shape depends on data.
std::vector<NodeError> node_errors(const Program& tested, const Program& baseline, std::span<const Tensor> inputs);

/// The first segment of a program, simplified: the layers that `inspect` lists and that settings can name.
Graph simplified_graph(const Program& program, std::span<const Tensor> inputs);

}  // namespace tercel::eval
