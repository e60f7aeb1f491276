#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "graph/operator.hpp"

namespace tercel {

struct Node;

/// Orders nodes by age, so that nothing depends on their addresses.
struct OlderFirst {
  bool operator()(const Node* a, const Node* b) const;
};

/// A graph input, a constant, or the output of a node.
struct Value : TensorType {
  size_t id = 0;  ///< Below Graph::value_count(): an index for side tables.
  std::optional<Tensor> constant;
  const Node* producer = nullptr;
  std::multiset<const Node*, OlderFirst> users;
  bool is_output = false;

  /// Whether one operand of one node is all that needs this value.
  [[nodiscard]] bool has_one_use() const { return users.size() == 1 && !is_output; }
  /// The producer's attributes, or null unless it is an Op.
  template <Primitive Op>
  [[nodiscard]] const Op* made_by() const;
  /// An input of the producer.
  [[nodiscard]] const Value* operand(size_t index = 0) const;
};

using Values = std::vector<const Value*>;

struct Node {
  size_t id = 0;     ///< Below Graph::node_count(): an index for side tables.
  std::string name;  ///< That of the model's node from which this one came.
  std::shared_ptr<const Operator> op;
  Values inputs;
  Values outputs;

  template <Primitive Op>
  [[nodiscard]] const Op* as() const {
    return op->as<Op>();
  }
  [[nodiscard]] const Value* output() const { return outputs.front(); }
  [[nodiscard]] int64_t flops() const;
};

template <Primitive Op>
const Op* Value::made_by() const {
  return producer != nullptr ? producer->as<Op>() : nullptr;
}

inline const Value* Value::operand(size_t index) const { return producer->inputs.at(index); }

Types types_of(const Values& values);

/// A network at known shapes: primitives over logically NCHW tensors. It owns its values and nodes, whose addresses
/// never change.
class Graph {
 public:
  const Value* input(TensorType type);
  /// Equal small constants are one value.
  const Value* constant(Tensor tensor);

  /// Checks the operands and appends a node. Results that are empty, or follow from constants, are constants.
  Values add_node(std::shared_ptr<const Operator> op, Values inputs);
  /// The same, for an operator with one output.
  template <Primitive Op>
  const Value* add(Op op, Values inputs) {
    return add_node(make_operator(std::move(op)), std::move(inputs)).front();
  }

  /// Whether the results follow from constants alone.
  static bool folds(const Operator& op, const Values& inputs);

  /// Names the nodes added from now on.
  void set_name(std::string name) { name_ = std::move(name); }
  /// Also drops the nodes that the outputs do not need.
  void set_outputs(Values outputs);

  [[nodiscard]] const Values& inputs() const { return inputs_; }
  [[nodiscard]] const Values& outputs() const { return outputs_; }
  /// Producers before their users, and otherwise in the model's order.
  [[nodiscard]] const std::vector<const Node*>& nodes() const { return order_; }
  [[nodiscard]] size_t value_count() const { return values_.size(); }
  [[nodiscard]] size_t node_count() const { return nodes_.size(); }

  /// A graph of `nodes` alone, which read only `inputs`, constants and one another.
  [[nodiscard]] Graph extract(const Values& inputs, const std::vector<const Node*>& nodes, const Values& outputs) const;
  [[nodiscard]] Graph clone() const { return extract(inputs_, order_, outputs_); }

  /// Throws unless every node follows its operands, obeys its shape rule and is known to the values that it reads.
  void verify() const;

 private:
  friend class Rewriter;

  Value& new_value(TensorType type);
  Value& edit(const Value* value) { return *values_[value->id]; }
  void replace_uses(const Value* old_value, const Value* new_value);
  /// Removes `node` if nothing needs it, and then whatever only it needed.
  void remove_if_unused(const Node* node);
  /// Makes `order_` the live nodes of `wish`, each moved back no further than its operands require.
  void reorder(const std::vector<const Node*>& wish);

  std::vector<std::unique_ptr<Value>> values_;
  std::vector<std::unique_ptr<Node>> nodes_;  // A removed node has no operator.
  std::vector<const Node*> order_;
  Values inputs_;
  Values outputs_;
  std::unordered_map<std::string, const Value*> small_constants_;
  std::string name_;
};

/// Copies nodes from other graphs into its own. Constants follow by themselves; other operands must be in `copies`.
struct Copier {
  Graph graph;
  std::unordered_map<const Value*, const Value*> copies;

  const Value* operator[](const Value* original);
  Values operator[](const Values& originals);
  void add(const Node& node);
};

/// A line per node, for people.
std::string to_string(const Graph& graph);

}  // namespace tercel
