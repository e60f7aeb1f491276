// The cost volume and the warp of optical-flow networks.

#include <algorithm>
#include <array>
#include <cmath>
#include <random>

#include "ops/cost_volume.hpp"
#include "ops/movement.hpp"
#include "ops/sample.hpp"
#include "ops/views.hpp"
#include "passes/rules.hpp"

namespace tercel::passes {
namespace {

/// reduce(first * padded[:, :, y:, x:]) over the channels.
struct ShiftedProduct {
  ReduceKind kind;
  const Value* first;
  const Value* padded;

  bool operator==(const ShiftedProduct&) const = default;
};

std::optional<ShiftedProduct> match_shift(const Value* value, int64_t y, int64_t x) {
  const auto* reduce = value->made_by<Reduce>();
  if (reduce == nullptr || reduce->axes != Axes{1} || reduce->kind > ReduceKind::Mean) return std::nullopt;
  for (const auto& [first, shifted] : operand_orders(value->operand()->producer, BinaryKind::Mul)) {
    const auto* slice = shifted->made_by<Slice>();
    if (slice != nullptr && shifted->operand()->made_by<Pad>() != nullptr && slice->starts == Shape{0, 0, y, x} &&
        slice->steps == Shape(4, 1) && slice->shape == first->shape) {
      return ShiftedProduct{reduce->kind, first, shifted->operand()};
    }
  }
  return std::nullopt;
}

/// Whether the node's result is an affine function of its operands.
bool is_affine(const Node& node) {
  if (const auto* op = node.as<Binary>()) {
    return op->kind == BinaryKind::Add || op->kind == BinaryKind::Sub ||
           (op->kind <= BinaryKind::Div && node.inputs[1]->constant) ||
           (op->kind == BinaryKind::Mul && node.inputs[0]->constant);
  }
  return node.as<Reshape>() != nullptr || node.as<Transpose>() != nullptr || node.as<Slice>() != nullptr ||
         node.as<Concat>() != nullptr;
}

/// Evaluates a value that a few affine nodes compute from `source` alone.
class Probe {
 public:
  Probe(const Value* source, const Tensor& elements) : known_{{source, elements}} {}

  std::optional<Tensor> evaluate(const Value* value) {
    if (value->constant) return value->constant;
    if (known_.contains(value)) return known_[value];
    if (value->producer == nullptr || !is_affine(*value->producer) || ++visited_ > kMostNodes) return std::nullopt;
    std::vector<Tensor> operands;
    for (const Value* input : value->producer->inputs) {
      const std::optional<Tensor> operand = evaluate(input);
      if (!operand) return std::nullopt;
      operands.push_back(*operand);
    }
    return known_[value] = value->producer->op->apply(operands).front();
  }

  static constexpr int kMostNodes = 48;

 private:
  std::unordered_map<const Value*, Tensor> known_;
  int visited_ = 0;
};

/// Two affine maps that agree at a random point are equal, so the grid is tested rather than matched: any spelling of
/// "each pixel plus a multiple of its flow" is found. Returns the multiples for x and y.
std::optional<std::array<float, 2>> flow_scales(const Value* flow, const Value* grid, bool align_corners) {
  constexpr double kTolerance = 1e-6;  // Of the largest coordinate.
  const Shape& shape = flow->shape;
  const auto reach = static_cast<float>(std::max(shape[2], shape[3]));
  Tensor elements(DataType::Float32, shape);
  std::minstd_rand random(1);
  std::generate_n(elements.data<float>(), elements.size(),
                  [&] { return std::uniform_real_distribution(reach, 2 * reach)(random); });
  const std::optional<Tensor> coordinates = Probe(flow, elements).evaluate(grid);
  if (!coordinates) return std::nullopt;

  const int64_t pixels = shape[2] * shape[3];
  std::array<float, 2> scales{};
  for (int64_t k = 0; k < 2; ++k) {
    std::vector<std::pair<double, double>> samples;  // A component of the flow, and the displacement that it gave.
    double flow_total = 0;
    double moved_total = 0;
    for (int64_t i = 0; i < shape[0] * pixels; ++i) {
      const double position = grid_to_pixels(coordinates->data<float>()[i * 2 + k], shape[3 - k], align_corners);
      const int64_t own = k == 0 ? i % shape[3] : i % pixels / shape[3];
      samples.emplace_back(elements.data<float>()[(i / pixels * 2 + k) * pixels + i % pixels],
                           position - static_cast<double>(own));
      flow_total += samples.back().first;
      moved_total += samples.back().second;
    }
    const double scale = moved_total / flow_total;
    const double slack = kTolerance * reach * (1 + 2 * std::abs(scale));
    if (!std::ranges::all_of(samples, [&](const auto& s) { return std::abs(s.second - scale * s.first) <= slack; }))
      return std::nullopt;
    scales.at(k) = static_cast<float>(scale);
  }
  return scales;
}

}  // namespace

/// concat over (y, x) of mean(a * pad(b, r)[y:, x:]) -> CostVolume(a, b)
Patch recognise_cost_volume(Graph& graph, const Node& node) {
  const auto side = static_cast<int64_t>(std::sqrt(node.inputs.size()));
  const auto* concat = node.as<Concat>();
  if (concat == nullptr || concat->axis != 1 || side * side != std::ssize(node.inputs) || side % 2 == 0 ||
      node.output()->type != DataType::Float32) {
    return {};
  }
  const std::optional<ShiftedProduct> product = match_shift(node.inputs[0], 0, 0);
  if (!product) return {};
  for (int64_t i = 1; i < side * side; ++i) {
    if (match_shift(node.inputs[i], i / side, i % side) != product) return {};
  }
  const Pad& pad = *product->padded->made_by<Pad>();
  const Value* second = product->padded->operand(0);
  const int64_t radius = side / 2;
  if (pad.mode != PadMode::Constant || uniform_value(product->padded->operand(1)) != 0 ||
      pad.before != Shape{0, 0, radius, radius} || second->shape != product->first->shape) {
    return {};
  }
  const Expr means = Expr(graph, product->first).apply(CostVolume{radius}, second);
  return replace(node, product->kind == ReduceKind::Sum ? times(means, static_cast<double>(second->shape[1])) : means);
}

/// GridSample(x, normalised(pixels + scale * flow)) -> Warp(x, flow)
Patch recognise_warp(Graph& graph, const Node& node) {
  const auto* op = node.as<GridSample>();
  if (op == nullptr || op->interpolation != Interpolation::Linear || op->outside == Outside::Reflection ||
      node.output()->type != DataType::Float32 || node.output()->rank() != 4 ||
      node.output()->shape != node.inputs[0]->shape) {
    return {};
  }
  Shape flow_shape = node.output()->shape;
  flow_shape[1] = 2;
  // The flow is among the grid's nearer ancestors.
  Values ancestors{node.inputs[1]};
  for (size_t i = 0; i < ancestors.size() && i < Probe::kMostNodes; ++i) {
    const Value* value = ancestors[i];
    if (value->shape == flow_shape && value->type == DataType::Float32) {
      if (const auto scales = flow_scales(value, node.inputs[1], op->align_corners)) {
        return replace(node, graph.add(Warp{op->outside, (*scales)[0], (*scales)[1]}, {node.inputs[0], value}));
      }
    }
    if (value->producer == nullptr || !is_affine(*value->producer)) continue;
    for (const Value* input : value->producer->inputs) {
      if (!input->constant && std::ranges::count(ancestors, input) == 0) ancestors.push_back(input);
    }
  }
  return {};
}

}  // namespace tercel::passes
