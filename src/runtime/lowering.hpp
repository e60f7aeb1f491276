#pragma once

#include "graph/rewrite.hpp"
#include "ops/window.hpp"

/// The rewrites from which a back end picks its lowering.
namespace tercel::lowering {

/// Applies, in their order, the rules that every back end with FusedConv wants: those down to keeps_channel_values.
void fuse_convolutions(Graph& graph);

// Other operators as convolutions.

/// MatMul(x, constant matrix) [+ constant row] -> a 1x1 Conv between views.
Rule matmul_as_conv();
/// ConvTranspose with stride s -> a Conv with s² times the channels, then one copy. Unless `variable`, only where the
/// weights are constants.
Rule transposed_conv_as_conv(bool variable = false);
/// Whether that rule has a form for this window.
bool has_phases(const Window& window);
/// Conv(SpaceToDepth(x)) -> a Conv on x whose window and stride are `block` times as large.
Rule absorb_space_to_depth();
/// SpaceToDepth -> Reshape, Transpose, Reshape: one copy.
Rule space_to_depth_as_copy();
/// Pad with a constant fill -> Concat with broadcast fills, into which the producer can write.
Rule pad_as_concat();

// Epilogues.

/// Conv -> FusedConv, which then absorbs an activation, a residual Add and another activation.
Rule fuse_conv_epilogue();
/// activation(CostVolume) -> CostVolume.
Rule fuse_cost_volume_activation();

// Integers.

/// Moves Quantise up past what only rearranges an image, towards the convolutions that produce it.
Rule hoist_quantisation();
/// Whether each result of a node is one of the values of the same channel of its only input.
bool keeps_channel_values(const Node& node);
/// FusedConv absorbs the Dequantise of its input and its residual, and the Quantise of its result.
Rule fuse_quantisation();

/// FusedConvs that differ only in their weights, on one input -> one FusedConv and Slices. Run it last.
Rule merge_sibling_convs();

// Weights that are not constants, as in training. Run these after all the above.

/// Makes each remaining Conv a variable FusedConv, with residuals and piecewise linear activations in its epilogue.
void fuse_variable_convs(Graph& graph);
/// MatMul of two matrices -> Dense, which then absorbs a bias, a piecewise linear activation and a Gate.
Rule fuse_dense();
/// Reduce over axes that do not adjoin -> one for each run of them.
Rule split_reduction();

}  // namespace tercel::lowering
