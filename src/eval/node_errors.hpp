#pragma once

#include <span>
#include <string>
#include <vector>

#include "engine/program.hpp"

namespace tercel::eval {

/// ‖actual - expected‖ / ‖expected‖ of the worst tensor. It is infinite where a type or a shape differs, or where a NaN
/// or an infinity is out of place.
double relative_error(std::span<const Tensor> actual, std::span<const Tensor> expected);

struct NodeError {
  std::string name;
  std::string op;
  Shape shape;
  double own = 0;          ///< Given the baseline's operands, so that errors do not add up.
  double accumulated = 0;  ///< Given its own side's.
};

/// Runs each node of a program's simplified graph on its own target and on `baseline`. It stops at a node whose shape
/// depends on data.
std::vector<NodeError> node_errors(const Program& program, const Target& baseline, std::span<const Tensor> inputs,
                                   const Frame& frame);

/// The first segment of a program, simplified: the layers that `inspect` lists and that settings can name.
Graph simplified_graph(const Program& program, std::span<const Tensor> inputs);

}  // namespace tercel::eval
