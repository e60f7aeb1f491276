#pragma once

#include <map>
#include <string>
#include <vector>

#include "graph/graph.hpp"
#include "model/model.hpp"

namespace tercel {

using Constants = std::map<std::string, Tensor, std::less<>>;

/// A point in a body's list of nodes, with what the nodes from there on need of those before.
struct Position {
  size_t node = 0;
  std::vector<std::string> live;  ///< Tensors that are computed at run time.
  Constants constants;            ///< Those that the earlier nodes made; the body's own are not repeated.

  static Position start_of(const Model::Body& body);
  /// One of these constants or of the body's; null for other names.
  [[nodiscard]] const Tensor* find_constant(const Model::Body& body, std::string_view name) const;
};

/// A stretch of a body that is static: every shape in it follows from its inputs' shapes and `deciding` values.
struct Segment {
  enum class End : uint8_t {
    Outputs,     ///< The graph's outputs are the body's.
    NeedsValue,  ///< The node at `next` has a shape that depends on something that the graph computes.
    HostNode,    ///< The node at `next` is control flow, or has outputs of a data-dependent shape.
  };

  Graph graph;                   ///< Its inputs are the position's live tensors; its outputs are `next.live`.
  std::vector<size_t> deciding;  ///< The inputs whose elements were built into the graph.
  End end = End::Outputs;
  Position next;
};

/// Expands a body's nodes into primitives, from `start` for as far as the shapes are static. Where `values` gives the
/// live tensors, a shape may depend on their elements. 16-bit floats are computed as Float32.
Segment specialise(const Model::Body& body, const Position& start, const Types& live,
                   std::span<const Tensor> values = {});

/// Evaluates a node that is not control flow. An input that the node leaves out is not read.
std::vector<Tensor> evaluate_on_host(const Model::Node& node, std::span<const Tensor> inputs);

/// Throws if the body has operators that Tercel lacks, naming them all.
void check_operators(const Model::Body& body);

/// The subgraph in a node's attribute.
const Model::Body& subgraph_of(const Model::Node& node, std::string_view attribute);

}  // namespace tercel
