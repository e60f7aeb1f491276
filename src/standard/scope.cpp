#include "standard/scope.hpp"

#include <algorithm>

#include "base/limits.hpp"
#include "base/numbers.hpp"
#include "ops/custom.hpp"
#include "standard/specialise.hpp"

namespace tercel::standard {
namespace {

Attributes custom_attributes(const Model::Node& node) {
  Attributes result;
  for (const auto& [name, attribute] : node.attributes) {
    const auto as_tensor = [&key = name]<typename T>(const T& value) -> Tensor {
      if constexpr (std::is_same_v<T, Tensor>) {
        return value;
      } else if constexpr (std::is_arithmetic_v<T>) {
        return make_tensor({}, std::vector{value});
      } else if constexpr (std::is_same_v<T, std::string>) {
        return make_tensor({std::ssize(value)}, std::vector<uint8_t>(value.begin(), value.end()));
      } else if constexpr (std::is_same_v<T, Integers> || std::is_same_v<T, std::vector<float>>) {
        return make_tensor({std::ssize(value)}, value);
      } else {
        fail("a custom operator cannot have a subgraph or a list of strings, as {} is", key);
      }
    };
    result[name] = std::visit(as_tensor, attribute);
  }
  return result;
}

}  // namespace

bool is_defined(const Model::Node& node) {
  return node.primitive || node.type == "If" || node.type == "Loop" || node.type == "Scan" ||
         registry().contains(node.type) || find_custom_operator(node.type) != nullptr;
}

bool runs_on_host(const Model::Node& node) {
  const auto found = registry().find(node.type);
  return found == registry().end() || found->second.data_dependent;
}

void Scope::bind(const std::string& name, const Value* value) {
  values_[name] = is_narrow_float(value->type) ? Expr(graph_, value).cast(DataType::Float32) : value;
}

const Value* Scope::find(const std::string& name) {
  if (const auto found = values_.find(name); found != values_.end()) return found->second;
  if (const auto found = body_.constants.find(name); found != body_.constants.end()) {
    bind(name, graph_.constant(found->second));
    return values_[name];
  }
  require(outer_ != nullptr, "nothing defines the tensor {}", name);
  return outer_->find(name);
}

void Scope::expand(const Model::Node& node) {
  within(describe(node), [&] {
    require(graph_.node_count() <= limits::kNodes, "the model unrolls to more than {} nodes", limits::kNodes);
    Values inputs;
    for (const std::string& name : node.inputs) inputs.push_back(name.empty() ? nullptr : find(name));
    graph_.set_name(name_of(node));
    const Values results = expand_call(Call(node, graph_, inputs), inputs);
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (node.outputs[i].empty()) continue;
      require(i < results.size(), "there is no output {}", i);
      bind(node.outputs[i], results[i]);
    }
  });
}

Values Scope::expand_call(const Call& call, const Values& inputs) {
  const Model::Node& node = call.node();
  if (node.primitive) return graph_.add_node(node.primitive, inputs);
  if (const CustomOperator* custom = find_custom_operator(node.type)) {
    require(std::ranges::count(inputs, nullptr) == 0, "a custom operator cannot have inputs left out");
    return graph_.add_node(make_operator(Custom{node.type, custom, custom_attributes(node)}), inputs);
  }
  if (node.type == "Loop") throw NeedsValue(0);
  const Results results = node.type == "If"     ? expand_if(call)
                          : node.type == "Scan" ? expand_scan(call)
                                                : registry().at(node.type).expand(call);
  return {results.begin(), results.end()};
}

Results Scope::inline_body(const Model::Body& body, const std::vector<Expr>& inputs) {
  require(inputs.size() == body.inputs.size(), "the subgraph takes {} inputs, not {}", body.inputs.size(),
          inputs.size());
  Scope inner(graph_, body, this);
  for (size_t i = 0; i < inputs.size(); ++i) inner.bind(body.inputs[i].name, inputs[i]);
  for (const Model::Node& node : body.nodes) inner.expand(node);
  Results results;
  for (const TensorInfo& output : body.outputs) results.emplace_back(graph_, inner.find(output.name));
  return results;
}

Results Scope::expand_if(const Call& call) {
  return inline_body(subgraph_of(call.node(), call.integer_in(0) != 0 ? "then_branch" : "else_branch"), {});
}

/// The number of steps is a shape, so the body is unrolled.
Results Scope::expand_scan(const Call& call) {
  require(call.opset() >= 9, "Scan is read from opset 9 on");
  const Model::Body& body = subgraph_of(call.node(), "body");
  const std::vector<Expr> inputs = call.all();
  const int64_t carried = std::ssize(inputs) - checked_size(call.integer("num_scan_inputs"), "num_scan_inputs", 1);
  require(carried >= 0 && carried <= std::ssize(body.outputs), "num_scan_inputs does not fit the node");
  const auto setting = [&](std::string_view name, size_t i) {
    const Integers list = call.integers(name);
    return i < list.size() ? list[i] : 0;
  };
  std::vector<Expr> sequences;
  for (size_t i = 0; carried + i < inputs.size(); ++i) {
    const Expr x = inputs[carried + i].move_axis(inputs[carried + i].axis(setting("scan_input_axes", i)), 0);
    sequences.push_back(setting("scan_input_directions", i) != 0 ? x.reverse(0) : x);
  }

  Results states(inputs.begin(), inputs.begin() + carried);
  std::vector<std::vector<Expr>> collected(body.outputs.size() - carried);
  try {
    for (int64_t step = 0; step < sequences.front().dim(0); ++step) {
      for (const Expr& sequence : sequences) states.push_back(sequence.select(0, step));
      states = inline_body(body, states);
      for (size_t i = 0; i < collected.size(); ++i) collected[i].push_back(states[carried + i].unsqueeze(0));
      states.erase(states.begin() + carried, states.end());
    }
  } catch (const NeedsValue&) {
    fail("the shapes in a Scan's body must not depend on data; use a Loop");
  }
  for (size_t i = 0; i < collected.size(); ++i) {
    if (setting("scan_output_directions", i) != 0) std::ranges::reverse(collected[i]);
    const Expr stacked = concat(collected[i], 0);
    states.push_back(stacked.move_axis(0, stacked.axis(setting("scan_output_axes", i))));
  }
  return states;
}

}  // namespace tercel::standard
