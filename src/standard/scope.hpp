#pragma once

#include <string>
#include <unordered_map>

#include "standard/registry.hpp"

namespace tercel::standard {

constexpr bool is_narrow_float(DataType type) { return type == DataType::Float16 || type == DataType::BFloat16; }

/// Whether Tercel has the node's operator.
bool is_defined(const Model::Node& node);
/// Whether a node that asks for an input's elements is evaluated on the host, rather than specialised for them.
bool runs_on_host(const Model::Node& node);

/// The values that the names of a body have in a graph.
class Scope {
 public:
  Scope(Graph& graph, const Model::Body& body, Scope* outer = nullptr) : graph_(graph), body_(body), outer_(outer) {}

  /// Widens 16-bit floats.
  void bind(const std::string& name, const Value* value);
  [[nodiscard]] bool has(const std::string& name) const { return values_.contains(name); }
  const Value* find(const std::string& name);

  /// Adds a node's primitives to the graph and binds its outputs, or throws NeedsValue and binds nothing.
  void expand(const Model::Node& node);

 private:
  Values expand_call(const Call& call, const Values& inputs);
  Results inline_body(const Model::Body& body, const std::vector<Expr>& inputs);
  Results expand_if(const Call& call);
  Results expand_scan(const Call& call);

  Graph& graph_;
  const Model::Body& body_;
  Scope* outer_;
  std::unordered_map<std::string, const Value*> values_;
};

}  // namespace tercel::standard
