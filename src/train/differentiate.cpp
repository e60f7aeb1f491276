#include "train/differentiate.hpp"

#include <algorithm>
#include <array>

#include "base/fail.hpp"
#include "base/numbers.hpp"
#include "graph/rewrite.hpp"
#include "ops/support.hpp"
#include "train/gradient_rules.hpp"

namespace tercel::train {

void Detach::evaluate(const Evaluation& evaluation) { store(evaluation.outputs[0], evaluation.inputs[0]); }

void remove_detachments(Graph& graph) {
  const auto remove = [](Graph& /*graph*/, const Node& node) {
    return node.as<Detach>() != nullptr ? replace(node, node.inputs[0]) : Patch{};
  };
  rewrite(graph, std::array{Rule{"detach", remove}});
}

std::vector<Expr> differentiate(const Expr& result, const Expr& seed, const Values& variables) {
  Graph& graph = result.graph();
  const std::vector<const Node*> nodes = graph.nodes();
  std::vector<bool> varies(graph.value_count());
  for (const Value* variable : variables) varies[variable->id] = true;
  for (const Node* node : nodes) {
    const bool any = node->as<Detach>() == nullptr &&
                     std::ranges::any_of(node->inputs, [&](const Value* input) { return varies[input->id]; });
    for (const Value* output : node->outputs)
      varies[output->id] = varies[output->id] || (any && is_float(output->type));
  }

  std::vector<std::optional<Expr>> gradients(varies.size());
  gradients[result->id] = seed.broadcast(result.shape());
  std::for_each(nodes.rbegin(), nodes.rend(), [&](const Node* node) {
    if (!varies[node->output()->id] || !gradients[node->output()->id]) return;
    graph.set_name(node->name + std::string(kGradientSuffix));
    for (size_t index = 0; index < node->inputs.size(); ++index) {
      if (!varies[node->inputs[index]->id]) continue;
      const Expr term =
          within(node->name, [&] { return gradient_by_input({*node, index, *gradients[node->output()->id]}); });
      std::optional<Expr>& sum = gradients[node->inputs[index]->id];
      sum = sum ? term + *sum : term;
    }
  });

  std::vector<Expr> results;
  for (const Value* variable : variables) {
    results.push_back(gradients[variable->id] ? *gradients[variable->id] : result.scalar(0).broadcast(variable->shape));
  }
  return results;
}

}  // namespace tercel::train
