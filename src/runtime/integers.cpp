// Lowering rules that make integer convolutions of Quantise and Dequantise nodes, and keep images in bytes between
// them.

#include <algorithm>
#include <cmath>

#include "ops/conv.hpp"
#include "ops/expr.hpp"
#include "ops/movement.hpp"
#include "ops/pool.hpp"
#include "ops/resize.hpp"
#include "ops/views.hpp"
#include "runtime/lowering.hpp"

namespace tercel::lowering {
namespace {

/// `x` on the grid, from a node that has it already if there is one.
Expr quantised(const Expr& x, const Grid& grid) {
  if (const auto* source = x->made_by<Dequantise>(); source != nullptr && source->grid == grid) {
    return {x.graph(), x->operand()};
  }
  for (const Node* user : x->users) {
    if (const auto* op = user->as<Quantise>(); op != nullptr && op->grid == grid) return {x.graph(), user->output()};
  }
  return x.apply(Quantise{grid});
}

/// The grid of a SpaceToDepth's input, if each channel has the same one wherever it lands.
std::optional<Grid> grid_before(const Node& space_to_depth, const Grid& after) {
  const int64_t channels = space_to_depth.inputs[0]->shape[1];
  Grid before = after.part(0, channels);
  for (int64_t first = 0; first < after.channels(); first += channels) {
    if (after.part(first, channels) != before) return {};
  }
  return before;
}

/// One grid for all of `x`, if its readers and the readers of its slices cover it and agree.
std::optional<Grid> common_grid(const Value* x) {
  Grid whole{std::vector<float>(x->shape[1]), std::vector<float>(x->shape[1])};
  bool agreed = true;
  const auto note = [&](const Node* reader, int64_t first, int64_t stride) {
    const auto* op = reader->as<Quantise>();
    for (int64_t i = 0, channel = first; op != nullptr && i < op->grid.channels(); ++i, channel += stride) {
      agreed = agreed && (whole.steps[channel] == 0 || whole.part(channel, 1) == op->grid.part(i, 1));
      whole.steps[channel] = op->grid.steps[i];
      whole.zeros[channel] = op->grid.zeros[i];
    }
  };
  for (const Node* user : x->users) {
    note(user, 0, 1);
    if (const auto* slice = user->as<Slice>()) {
      for (const Node* reader : user->output()->users) note(reader, slice->starts[1], slice->steps[1]);
    }
  }
  return agreed && std::ranges::count(whole.steps, 0) == 0 ? std::optional(whole) : std::nullopt;
}

/// quantise(f(x)) -> f(quantise(x)), where f only moves or picks values;  quantise(dequantise(q)) -> q
Patch hoist(Graph& graph, const Node& node) {
  const Grid& grid = node.as<Quantise>()->grid;
  const Expr y(graph, node.inputs[0]);
  if (const Expr known = quantised(y, grid); known != node.output()) return replace(node, known);
  if (y->producer == nullptr || !y->has_one_use()) return {};
  const Node& mover = *y->producer;

  if (const auto* op = mover.as<Concat>()) {
    std::vector<Expr> parts;
    int64_t first = 0;
    for (const Value* part : mover.inputs) {
      parts.push_back(quantised({graph, part}, grid.part(first, part->shape[1])));
      if (op->axis == 1) first += part->shape[1];
    }
    return replace(node, concat(parts, op->axis));
  }
  std::optional<Grid> before;
  if (keeps_channel_values(mover)) before = grid;
  if (mover.as<SpaceToDepth>() != nullptr) before = grid_before(mover, grid);
  if (mover.as<Slice>() != nullptr) before = common_grid(y->operand());
  if (!before) return {};
  graph.set_name(mover.name);
  return replace(node, graph.add_node(mover.op, {quantised({graph, y->operand()}, *before)}).front());
}

/// dequantise(space_to_depth(q)) -> space_to_depth(dequantise(q)), so that a convolution can absorb both
Patch hoist_over_stem(Graph& graph, const Node& node) {
  const Value* y = node.inputs[0];
  const auto* stem = y->made_by<SpaceToDepth>();
  const auto before = stem != nullptr ? grid_before(*y->producer, node.as<Dequantise>()->grid) : std::nullopt;
  return before ? replace(node, Expr(graph, y->operand()).apply(Dequantise{*before}).apply(*stem)) : Patch{};
}

/// Finds the step of which all of a filter's weights are multiples from -128 to 127, and divides them by it.
std::optional<float> make_whole(std::span<float> weights) {
  const float peak = std::ranges::max(weights, {}, [](float weight) { return std::abs(weight); });
  if (peak == 0) return 1;
  // Adding 1.5 * 2^23 rounds to a whole number.
  const auto whole = [](float x) { return x + 0x1.8p23F - 0x1.8p23F; };
  for (float levels = 128; levels > 0; --levels) {
    const float factor = -levels / peak;
    const auto fits = [&](float weight) {
      const float level = weight * factor;
      return std::abs(level - whole(level)) <= 4e-6F * levels && level < 127.5F;
    };
    if (!std::ranges::all_of(weights, fits)) continue;
    float total = 0;
    for (float& weight : weights) total += std::abs(weight = whole(weight * factor));
    return total * 256 < 0x1p31F ? std::optional(1 / factor) : std::nullopt;
  }
  return {};
}

/// conv(dequantise(q), w) -> an integer convolution, if the weights times their inputs' steps lie on a grid. They are
/// recognised by their values, so batch norms may have been folded into them, and layouts changed.
Patch fuse_input(Graph& graph, const Node& node) {
  const auto* source = node.inputs[0]->made_by<Dequantise>();
  if (source == nullptr) return {};
  FusedConv fused = *node.as<FusedConv>();
  const Tensor& reals = *node.inputs[1]->constant;
  const Shape& shape = reals.shape();
  const int64_t taps = shape[2] * shape[3];
  Tensor weights(DataType::Float32, shape);
  for (int64_t filter = 0; filter < shape[0]; ++filter) {
    const float* steps = &source->grid.steps[filter / (shape[0] / fused.conv.groups) * shape[1]];
    const float* from = reals.data<float>() + filter * shape[1] * taps;
    const std::span own(weights.data<float>() + filter * shape[1] * taps, shape[1] * taps);
    for (float *to = own.data(), *end = to + own.size(); to < end; ++steps) {
      for (int64_t tap = 0; tap < taps; ++tap) *to++ = *from++ * *steps;
    }
    const std::optional<float> step = make_whole(own);
    if (!step) return {};
    fused.filter_steps.push_back(*step);
  }
  fused.input_zeros = source->grid.zeros;
  Values inputs = node.inputs;
  inputs[0] = inputs[0]->operand();
  inputs[1] = graph.constant(std::move(weights));
  return replace(node, graph.add(std::move(fused), std::move(inputs)));
}

Patch fuse_byte_residual(Graph& graph, const Node& node) {
  const auto* source = node.inputs.size() == 4 ? node.inputs[3]->made_by<Dequantise>() : nullptr;
  if (source == nullptr) return {};
  FusedConv fused = *node.as<FusedConv>();
  fused.residual_grid = source->grid;
  Values inputs = node.inputs;
  inputs[3] = inputs[3]->operand();
  return replace(node, graph.add(std::move(fused), std::move(inputs)));
}

Patch fuse_output(Graph& graph, const Node& node) {
  const Value* result = node.inputs[0];
  if (result->made_by<FusedConv>() == nullptr || !result->has_one_use()) return {};
  FusedConv fused = *result->made_by<FusedConv>();
  fused.output_grid = node.as<Quantise>()->grid;
  graph.set_name(result->producer->name);
  return replace(node, graph.add(std::move(fused), result->producer->inputs));
}

}  // namespace

bool keeps_channel_values(const Node& node) {
  if (const auto* resize = node.as<Resize>()) return resize->picks_pixels();
  const auto* pool = node.as<Pool>();
  return pool != nullptr && pool->kind == PoolKind::Max && pool->window.size() == 2;
}

Rule hoist_quantisation() {
  return {"hoist quantisation", [](Graph& graph, const Node& node) {
            if (node.as<Dequantise>() != nullptr) return hoist_over_stem(graph, node);
            return node.as<Quantise>() != nullptr ? hoist(graph, node) : Patch{};
          }};
}

Rule fuse_quantisation() {
  return {"fuse quantisation", [](Graph& graph, const Node& node) -> Patch {
            if (node.as<Quantise>() != nullptr) return fuse_output(graph, node);
            if (node.as<FusedConv>() == nullptr) return {};
            const Patch patch = fuse_byte_residual(graph, node);
            return patch.empty() ? fuse_input(graph, node) : patch;
          }};
}

}  // namespace tercel::lowering
