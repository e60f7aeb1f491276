// Lowering rules that let a back end's convolution kernels serve other operators.

#include <algorithm>

#include "base/host_device.hpp"
#include "ops/conv.hpp"
#include "ops/expr.hpp"
#include "ops/matmul.hpp"
#include "ops/movement.hpp"
#include "ops/views.hpp"
#include "runtime/lowering.hpp"

namespace tercel::lowering {
namespace {

/// Whether `value` is a constant that holds one number for each of `columns`, along its last axis.
bool is_constant_row(const Value* value, int64_t columns) {
  return value->constant && value->size() == columns && value->shape.back() == columns;
}

/// An activation that alone reads `result` joins the convolution's side of the views, where the epilogue can take it.
Expr with_activation(const Expr& convolved, const Value*& result) {
  const Unary* activation = result->has_one_use() ? (*result->users.begin())->as<Unary>() : nullptr;
  if (activation == nullptr) return convolved;
  result = (*result->users.begin())->output();
  return convolved.apply(*activation);
}

/// The M rows of x are the pixels of an image that is one row high, and its columns are the channels.
Patch lower_matmul(Graph& graph, const Node& node) {
  if (node.as<MatMul>() == nullptr || node.output()->type != DataType::Float32) return {};
  const Expr x(graph, node.inputs[0]);
  const Expr matrix(graph, node.inputs[1]);
  const int64_t depth = matrix.dim(-2);
  const int64_t columns = matrix.dim(-1);
  if (!matrix->constant || matrix->size() != depth * columns) return {};

  const Value* result = node.output();
  Expr bias = x.scalar(0).broadcast({columns});
  if (result->has_one_use()) {
    const Node* user = *result->users.begin();
    for (const auto& [product, addend] : operand_orders(user, BinaryKind::Add)) {
      if (product != node.output() || !is_constant_row(addend, columns)) continue;
      bias = Expr(graph, addend).reshape({columns});
      result = user->output();
    }
  }
  const Expr image = x.reshape({1, 1, x->size() / depth, depth}).transpose({0, 3, 1, 2});
  const Expr weights = matrix.reshape({depth, columns, 1, 1}).transpose({1, 0, 2, 3});
  const Expr y = with_activation(image.apply(Conv{Window(2)}, weights, bias), result);
  return {{result, y.transpose({0, 2, 3, 1}).reshape(result->shape)}};
}

/// With stride s, output s q + r - pad of a transposed convolution is the sum over j of x[q - j] w[s j + r]: for each
/// phase r, an ordinary convolution with every s-th tap, reversed.
Patch lower_transposed_conv(Graph& graph, const Node& node, bool variable) {
  const auto* op = node.as<ConvTranspose>();
  if (op == nullptr || !has_phases(op->window) ||
      !(variable || (node.inputs[1]->constant && node.inputs[2]->constant))) {
    return {};
  }
  const Expr x(graph, node.inputs[0]);
  const Shape& shape = node.output()->shape;
  Expr weights(graph, node.inputs[1]);
  Window window;
  Shape skipped;
  for (size_t axis = 2; axis < 4; ++axis) {
    const WindowAxis& given = op->window[axis - 2];
    const int64_t taps = ceil_div(given.size, given.stride);
    const int64_t overhang = (taps - 1) * given.dilation;
    const int64_t first = std::min(given.pad_before / given.stride, overhang);
    const int64_t end = ceil_div(given.pad_before + shape[axis], given.stride);
    window.push_back({taps, 1, given.dilation, overhang - first, std::max<int64_t>(end - x.shape()[axis], 0)});
    skipped.push_back(given.pad_before - first * given.stride);
    weights = weights.pad(axis, 0, taps * given.stride - given.size);
  }
  const int64_t down = op->window[0].stride;
  const int64_t across = op->window[1].stride;
  const int64_t groups = op->groups;
  const int64_t channels = x.dim(1) / groups;
  const int64_t filters = shape[1] / groups;

  // The filters are ordered (group, row phase, column phase, filter).
  weights = weights.reshape({groups, channels, filters, window[0].size, down, window[1].size, across})
                .reverse(3)
                .reverse(5)
                .transpose({0, 4, 6, 2, 1, 3, 5})
                .reshape({down * across * shape[1], channels, window[0].size, window[1].size});
  const Expr bias =
      Expr(graph, node.inputs[2]).reshape({groups, 1, filters}).broadcast({groups, down * across, filters});
  const Value* result = node.output();
  const Expr phases = with_activation(x.apply(Conv{window, groups}, weights, bias.reshape({bias->size()})), result);
  const Expr y = phases.reshape({shape[0], groups, down, across, filters, phases.dim(2), phases.dim(3)})
                     .transpose({0, 1, 4, 5, 2, 6, 3})
                     .reshape({shape[0], shape[1], phases.dim(2) * down, phases.dim(3) * across});
  return {{result, y.slice(2, skipped[0], shape[2]).slice(3, skipped[1], shape[3])}};
}

/// The weights undo the rearrangement that the input is spared.
Patch absorb(Graph& graph, const Node& node) {
  const auto* conv = node.as<Conv>();
  const auto* stem = conv != nullptr ? node.inputs[0]->made_by<SpaceToDepth>() : nullptr;
  if (stem == nullptr || conv->groups != 1 || !node.inputs[1]->constant ||
      std::ranges::any_of(conv->window, [](const WindowAxis& axis) { return axis.dilation != 1; })) {
    return {};
  }
  const int64_t block = stem->block;
  const Expr x(graph, node.inputs[0]->operand());
  const Expr weights(graph, node.inputs[1]);
  Window window = conv->window;
  for (WindowAxis& axis : window)
    axis = {axis.size * block, axis.stride * block, 1, axis.pad_before * block, axis.pad_after * block};
  const Expr spread = weights.reshape({weights.dim(0), block, block, x.dim(1), weights.dim(2), weights.dim(3)})
                          .transpose(Transpose{stem->permutation()}.inverse().permutation)
                          .reshape({weights.dim(0), x.dim(1), window[0].size, window[1].size});
  return replace(node, x.apply(Conv{window}, spread, node.inputs[2]));
}

}  // namespace

Rule matmul_as_conv() { return {"matrix product as convolution", lower_matmul}; }

bool has_phases(const Window& window) {
  return window.size() == 2 && std::ranges::all_of(window, [](const WindowAxis& axis) {
           return (axis.dilation == 1 || axis.stride == 1) && axis.pad_before >= 0;
         });
}

Rule transposed_conv_as_conv(bool variable) {
  return {"transposed convolution as convolution",
          [variable](Graph& graph, const Node& node) { return lower_transposed_conv(graph, node, variable); }};
}

Rule absorb_space_to_depth() { return {"absorb space to depth", absorb}; }

}  // namespace tercel::lowering
