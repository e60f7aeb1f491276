#pragma once

#include <functional>
#include <map>
#include <string_view>
#include <vector>

#include "ops/window.hpp"
#include "standard/call.hpp"

/// ONNX's operators, each defined by the primitives to which it expands once its operands' shapes are known.
namespace tercel::standard {

/// A node's outputs, in order. Those after the last that is wanted may be left out.
struct Results : std::vector<Expr> {
  using vector::vector;
  Results(const Expr& only) : vector{only} {}
};

struct Definition {
  std::function<Results(const Call&)> expand;
  /// The outputs' shapes depend on the inputs' elements, so the node is evaluated on the host between plans.
  bool data_dependent = false;
};

using Registry = std::map<std::string_view, Definition>;

/// Every operator but If, Loop and Scan, which the specialiser knows.
const Registry& registry();

void define_attention(Registry& registry);
void define_convolution(Registry& registry);
void define_data_dependent(Registry& registry);
void define_indexing(Registry& registry);
void define_linear(Registry& registry);
void define_math(Registry& registry);
void define_normalisation(Registry& registry);
void define_quantisation(Registry& registry);
void define_random(Registry& registry);
void define_recurrent(Registry& registry);
void define_reduction(Registry& registry);
void define_regions(Registry& registry);
void define_resampling(Registry& registry);
void define_shapes(Registry& registry);
void define_signal(Registry& registry);

// Expansions that other families build on.

/// A window of these sizes, with the node's strides, dilations and pads.
Window window_of(const Call& call, const Shape& sizes);
/// Conv by the node's attributes. Without a bias it is zero.
Expr convolve(const Call& call, const Expr& x, const Expr& weights, const std::optional<Expr>& bias);
/// The activation that ONNX calls `name`, with its usual parameters unless they are given.
Expr activate(const Expr& x, std::string_view name, std::optional<float> alpha, std::optional<float> beta);
/// How many of alpha and beta that activation has.
size_t parameter_count(std::string_view activation);
Expr log_softmax(const Expr& x, size_t axis);
/// The Int64 positions of the first largest or smallest elements, with the axis kept.
Expr arg_extreme(const Expr& x, size_t axis, bool largest);

}  // namespace tercel::standard
