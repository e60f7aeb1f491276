#include "passes/simplify.hpp"

#include "passes/rules.hpp"

namespace tercel {

std::vector<PassRecord> simplify(Graph& graph) {
  using namespace passes;
  std::vector<PassRecord> records;
  const auto run = [&](std::string name, std::vector<Rule> rules) {
    // Every pass tidies up after itself.
    rules.insert(rules.begin(), {{"constants", fold_constants},
                                 {"views", merge_views},
                                 {"neutral", drop_neutral_operations},
                                 common_subexpressions()});
    const size_t before = graph.nodes().size();
    rewrite(graph, rules);
    records.push_back({std::move(name), before, graph.nodes().size()});
  };
  run("constants, views and common subexpressions", {});
  run("cancel transposes", {{"sink transposes", sink_transposes}});
  run("recognise activations and layer norms", {{"gated activation", recognise_gated_activation},
                                                {"NaN replacement", recognise_nan_replacement},
                                                {"layer norm", recognise_layer_norm}});
  run("fold batch norms and padding",
      {{"affine into conv", fold_affine_into_conv}, {"pad into conv", fold_pad_into_conv}});
  run("recognise Focus, cascade pools", {{"focus", recognise_focus}, {"cascade pools", cascade_pools}});
  run("recognise cost volumes and warps", {{"cost volume", recognise_cost_volume}, {"warp", recognise_warp}});
  return records;
}

}  // namespace tercel
