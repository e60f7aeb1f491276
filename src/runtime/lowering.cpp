#include "runtime/lowering.hpp"

#include <array>

#include "passes/rules.hpp"

namespace tercel::lowering {

void fuse_convolutions(Graph& graph) {
  rewrite(graph, std::array{matmul_as_conv(), transposed_conv_as_conv(), Rule{"views", passes::merge_views},
                            pad_as_concat(), hoist_quantisation(), absorb_space_to_depth()});
  rewrite(graph, std::array{space_to_depth_as_copy(), fuse_conv_epilogue(), fuse_cost_volume_activation()});
}

}  // namespace tercel::lowering
