#include "graph/graph.hpp"

#include <algorithm>

#include "base/fail.hpp"

namespace tercel {
namespace {

constexpr size_t kSmallConstantBytes = 256;

bool is_needed(const Value* value) { return value->is_output || !value->users.empty(); }

}  // namespace

bool OlderFirst::operator()(const Node* a, const Node* b) const { return a->id < b->id; }

Types types_of(const Values& values) {
  Types types;
  types.reserve(values.size());
  for (const Value* value : values) types.push_back({value->type, value->shape});
  return types;
}

int64_t Node::flops() const { return op->flops(types_of(inputs), types_of(outputs)); }

Value& Graph::new_value(TensorType type) {
  element_count(type.shape);  // Enforces the limits.
  values_.push_back(std::make_unique<Value>(Value{std::move(type), values_.size()}));
  return *values_.back();
}

const Value* Graph::input(TensorType type) { return inputs_.emplace_back(&new_value(std::move(type))); }

const Value* Graph::constant(Tensor tensor) {
  const auto make = [&] {
    Value& value = new_value(type_of(tensor));
    value.constant = std::move(tensor);
    return &value;
  };
  if (tensor.byte_size() > kSmallConstantBytes) return make();
  const std::string_view bytes(tensor.data<char>(), tensor.byte_size());
  const Value*& known = small_constants_[(to_string(type_of(tensor)) + ':').append(bytes)];
  if (known == nullptr) known = make();
  return known;
}

bool Graph::folds(const Operator& op, const Values& inputs) {
  return !inputs.empty() && !op.reads_frame() &&
         std::ranges::all_of(inputs, [](const Value* input) { return input->constant.has_value(); });
}

Values Graph::add_node(std::shared_ptr<const Operator> op, Values inputs) {
  Values outputs;
  if (folds(*op, inputs)) {
    std::vector<Tensor> operands;
    for (const Value* input : inputs) operands.push_back(input->constant.value());
    for (Tensor& result : op->apply(operands)) outputs.push_back(constant(std::move(result)));
    return outputs;
  }

  Types types = op->infer(types_of(inputs));
  if (std::ranges::all_of(types, [](const TensorType& type) { return type.size() == 0; })) {
    for (const TensorType& type : types) outputs.push_back(constant(Tensor(type.type, type.shape)));
    return outputs;
  }

  for (TensorType& type : types) outputs.push_back(&new_value(std::move(type)));
  nodes_.push_back(std::make_unique<Node>(Node{nodes_.size(), name_, std::move(op), std::move(inputs), outputs}));
  const Node* node = order_.emplace_back(nodes_.back().get());
  for (const Value* input : node->inputs) edit(input).users.insert(node);
  for (const Value* output : outputs) edit(output).producer = node;
  return outputs;
}

void Graph::set_outputs(Values outputs) {
  for (const Value* output : outputs_) edit(output).is_output = false;
  outputs_ = std::move(outputs);
  for (const Value* output : outputs_) edit(output).is_output = true;
  for (const Node* node : order_) remove_if_unused(node);
  reorder(order_);
}

void Graph::replace_uses(const Value* old_value, const Value* new_value) {
  for (const Node* user : old_value->users) std::ranges::replace(nodes_[user->id]->inputs, old_value, new_value);
  edit(new_value).users.merge(edit(old_value).users);
  if (old_value->is_output) {
    std::ranges::replace(outputs_, old_value, new_value);
    edit(old_value).is_output = false;
    edit(new_value).is_output = true;
  }
}

void Graph::remove_if_unused(const Node* node) {
  for (std::vector<const Node*> candidates{node}; !candidates.empty();) {
    const Node* candidate = candidates.back();
    candidates.pop_back();
    if (candidate == nullptr || !candidate->op || std::ranges::any_of(candidate->outputs, is_needed)) continue;
    nodes_[candidate->id]->op = nullptr;
    for (const Value* input : candidate->inputs) {
      edit(input).users.erase(candidate);
      candidates.push_back(input->producer);
      // Weights that a rewrite has replaced would otherwise double the memory.
      if (input->constant && !is_needed(input) && input->constant->byte_size() > kSmallConstantBytes) {
        edit(input).constant.reset();
      }
    }
  }
}

void Graph::reorder(const std::vector<const Node*>& wish) {
  std::vector<const Node*> order;
  std::vector<bool> seen(nodes_.size());
  std::vector<std::pair<const Node*, size_t>> path;  // Each node with its next operand to visit.
  const auto enter = [&](const Node* node) {
    if (node == nullptr || !node->op || seen[node->id]) return;
    seen[node->id] = true;
    path.emplace_back(node, 0);
  };
  for (const Node* start : wish) {
    for (enter(start); !path.empty();) {
      auto& [node, operand] = path.back();
      if (operand < node->inputs.size()) {
        enter(node->inputs[operand++]->producer);
      } else {
        order.push_back(node);
        path.pop_back();
      }
    }
  }
  order_ = std::move(order);
}

Graph Graph::extract(const Values& inputs, const std::vector<const Node*>& nodes, const Values& outputs) const {
  Copier part;
  for (const Value* input : inputs) part.copies[input] = part.graph.input(*input);
  for (const Node* node : nodes) part.add(*node);
  part.graph.set_outputs(part[outputs]);
  return std::move(part.graph);
}

const Value* Copier::operator[](const Value* original) {
  if (!copies.contains(original)) copies[original] = graph.constant(original->constant.value());
  return copies[original];
}

Values Copier::operator[](const Values& originals) {
  Values result;
  for (const Value* original : originals) result.push_back((*this)[original]);
  return result;
}

void Copier::add(const Node& node) {
  graph.set_name(node.name);
  const Values results = graph.add_node(node.op, (*this)[node.inputs]);
  for (size_t i = 0; i < results.size(); ++i) copies[node.outputs[i]] = results[i];
}

void Graph::verify() const {
  std::vector<bool> defined(values_.size());
  const auto is_defined = [&](const Value* value) { return value->constant || defined[value->id]; };
  for (const Value* input : inputs_) defined[input->id] = true;
  for (const Node* node : order_) {
    for (const Value* input : node->inputs) {
      require(is_defined(input), "{} reads a value that does not precede it", node->name);
      require(input->users.contains(node), "{} is not among the users of its operand", node->name);
    }
    require(node->op->infer(types_of(node->inputs)) == types_of(node->outputs), "{} breaks its shape rule", node->name);
    for (const Value* output : node->outputs) defined[output->id] = true;
  }
  require(std::ranges::all_of(outputs_, is_defined), "an output of the graph is never computed");
}

std::string to_string(const Graph& graph) {
  const auto list = [](const Values& values) {
    std::string text;
    for (const Value* value : values) {
      text += text.empty() ? "" : ", ";
      text += value->constant ? fmt::format("[{}]", to_string(value->shape)) : fmt::format("%{}", value->id);
    }
    return text;
  };
  std::string text = fmt::format("inputs {}\n", list(graph.inputs()));
  for (const Node* node : graph.nodes()) {
    text += fmt::format("{} = {}({}) {} -> {}  # {}\n", list(node->outputs), node->op->name(), list(node->inputs),
                        node->op->attributes(), to_string(*node->output()), node->name);
  }
  return text + fmt::format("outputs {}\n", list(graph.outputs()));
}

}  // namespace tercel
