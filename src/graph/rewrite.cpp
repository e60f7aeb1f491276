#include "graph/rewrite.hpp"

#include "base/fail.hpp"

namespace tercel {

class Rewriter {
 public:
  Rewriter(Graph& graph, std::span<const Rule> rules) : graph_(graph), rules_(rules) {}

  /// One walk through the graph, which also visits the nodes that the rules add.
  size_t sweep(size_t max_patches) {
    size_t patches = 0;
    std::vector<const Node*> visited;
    std::vector<const Node*> pending(graph_.order_.rbegin(), graph_.order_.rend());
    while (!pending.empty()) {
      const Node* node = visited.emplace_back(pending.back());
      pending.pop_back();
      if (!node->op || patches == max_patches) continue;
      const size_t first_new = graph_.nodes_.size();
      if (apply_first_rule(*node)) ++patches;
      for (size_t id = graph_.nodes_.size(); id-- > first_new;) {
        graph_.remove_if_unused(graph_.nodes_[id].get());
        pending.push_back(graph_.nodes_[id].get());
      }
    }
    graph_.reorder(visited);
    return patches;
  }

 private:
  bool apply_first_rule(const Node& node) {
    for (const Rule& rule : rules_) {
      graph_.set_name(node.name);
      const Patch patch = rule.propose(graph_, node);
      if (patch.empty()) continue;
      for (const auto& [old_value, new_value] : patch) {
        if (old_value == new_value || static_cast<const TensorType&>(*old_value) != *new_value) {
          fail("internal error: at {}, the rule \"{}\" replaces {} by {}", node.name, rule.name, to_string(*old_value),
               old_value == new_value ? "itself" : to_string(*new_value));
        }
        graph_.replace_uses(old_value, new_value);
      }
      for (const auto& change : patch) graph_.remove_if_unused(change.first->producer);
      return true;
    }
    return false;
  }

  Graph& graph_;
  std::span<const Rule> rules_;
};

size_t rewrite(Graph& graph, std::span<const Rule> rules, size_t max_patches) {
  Rewriter rewriter(graph, rules);
  size_t total = 0;
  while (const size_t patches = rewriter.sweep(max_patches - total)) total += patches;
  graph.verify();
  return total;
}

}  // namespace tercel
