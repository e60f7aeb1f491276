#include "engine/control_flow.hpp"

#include <algorithm>
#include <limits>

#include "base/fail.hpp"
#include "base/numbers.hpp"
#include "ops/movement.hpp"
#include "standard/specialise.hpp"

namespace tercel {
namespace {

int64_t single_integer(const Tensor& tensor) {
  require(tensor.size() == 1, "a condition or a trip count must be a single number, not {}", to_string(tensor.shape()));
  return values_of<int64_t>(tensor).front();
}

/// The values of one output over all iterations, along a new first axis.
Tensor stack(std::vector<Tensor> values, const TensorInfo& declared) {
  if (values.empty()) {
    Shape shape{0};
    for (const int64_t size : declared.shape) shape.push_back(std::max<int64_t>(size, 0));
    return {declared.type, shape};
  }
  for (Tensor& value : values) {
    Shape shape = value.shape();
    shape.insert(shape.begin(), 1);
    value = value.reshaped(shape);
  }
  return make_operator(Concat{0})->apply(values).front();
}

/// The body maps (iteration, condition, carried...) to (condition, carried..., collected...).
std::vector<Tensor> run_loop(const Model::Node& node, const std::vector<Tensor>& inputs,
                             const RunSubgraph& run_subgraph) {
  const Model::Body& body = subgraph_of(node, "body");
  const auto has = [&](size_t index) { return index < inputs.size() && !node.inputs[index].empty(); };
  require(has(0) || has(1), "with neither a trip count nor a condition, the loop would never end");
  const int64_t trips = has(0) ? single_integer(inputs[0]) : std::numeric_limits<int64_t>::max();
  std::vector<Tensor> carried(inputs.begin() + (inputs.size() > 1 ? 2 : 1), inputs.end());
  const size_t count = carried.size();
  require(body.inputs.size() == count + 2 && body.outputs.size() > count, "the body does not fit {} carried values",
          count);

  std::vector<std::vector<Tensor>> collected(body.outputs.size() - 1 - count);
  Tensor condition = has(1) ? inputs[1] : make_tensor({}, std::vector<uint8_t>{1}, DataType::Bool);
  for (int64_t i = 0; i < trips && (!has(1) || single_integer(condition) != 0); ++i) {
    carried.insert(carried.begin(), {make_tensor({}, std::vector{i}), condition});
    const std::vector<Tensor> results = run_subgraph("body", carried);
    condition = results.front();
    carried.assign(results.begin() + 1, results.begin() + 1 + count);
    for (size_t k = 0; k < collected.size(); ++k) collected[k].push_back(results[1 + count + k]);
  }
  for (size_t k = 0; k < collected.size(); ++k) carried.push_back(stack(collected[k], body.outputs[1 + count + k]));
  return carried;
}

}  // namespace

std::vector<Tensor> run_host_node(const Model::Node& node, const std::vector<Tensor>& inputs,
                                  const RunSubgraph& run_subgraph) {
  if (node.type != "If" && node.type != "Loop") return evaluate_on_host(node, inputs);
  return within(describe(node), [&] {
    std::vector<Tensor> outputs =
        node.type == "Loop" ? run_loop(node, inputs, run_subgraph)
                            : run_subgraph(single_integer(inputs[0]) != 0 ? "then_branch" : "else_branch", {});
    require(outputs.size() >= node.outputs.size(), "the subgraph gives {} outputs, not {}", outputs.size(),
            node.outputs.size());
    return outputs;
  });
}

}  // namespace tercel
