// Activations and layer norms that exporters spell out in arithmetic.

#include <algorithm>
#include <cmath>
#include <numbers>

#include "passes/rules.hpp"

namespace tercel::passes {
namespace {

bool is_close(double a, double b) { return std::abs(a - b) <= 1e-6 * std::abs(b); }

/// A value as scale * core + offset, seen through arithmetic with scalar constants, in whatever order it is spelled.
struct Affine {
  const Value* core;
  double scale = 1;
  double offset = 0;

  /// Stops at `until`, or after the few operations that a spelling can have.
  explicit Affine(const Value* value, const Value* until = nullptr) : core(value) {
    for (int depth = 0; depth < 4 && core != until && peel(); ++depth) {
    }
  }

  [[nodiscard]] bool is(double wanted_scale, double wanted_offset) const {
    return is_close(scale, wanted_scale) && is_close(offset, wanted_offset);
  }

 private:
  bool peel() {
    using enum BinaryKind;
    const auto* op = core->made_by<Binary>();
    if (op == nullptr || op->kind > Div) return false;
    const size_t side = (op->kind == Add || op->kind == Mul) && core->operand(0)->constant ? 1 : 0;
    const std::optional<double> number = uniform_value(core->operand(1 - side));
    if (!number || core->operand(side)->shape != core->shape) return false;
    if (op->kind == Add || op->kind == Sub) {
      offset += scale * (op->kind == Add ? *number : -*number);
    } else {
      scale *= op->kind == Mul ? *number : 1 / *number;
    }
    core = core->operand(side);
    return true;
  }
};

/// x * gate(x) as `factor` times one activation.
struct Gated {
  Unary activation;
  double factor = 1;
};

std::optional<Gated> match_gate(const Value* x, const Value* value) {
  const Affine gate(value);
  const auto* op = gate.core->made_by<Unary>();
  if (op == nullptr) return std::nullopt;
  const Value* argument = gate.core->operand();
  const Affine inner(argument, x);
  if (op->kind == UnaryKind::Erf && inner.core == x && inner.is(1 / std::numbers::sqrt2, 0) &&
      is_close(gate.offset, gate.scale)) {
    return Gated{{UnaryKind::Gelu}, 2 * gate.scale};
  }
  if (gate.offset != 0) return std::nullopt;
  if (op->kind == UnaryKind::Sigmoid && argument == x) return Gated{{UnaryKind::Silu}, gate.scale};
  if (op->kind == UnaryKind::Tanh && is_made_by(argument, UnaryKind::Softplus) && argument->operand() == x) {
    return Gated{{UnaryKind::Mish}, gate.scale};
  }
  if (op->kind == UnaryKind::HardSigmoid && argument == x)
    return Gated{{UnaryKind::HardSwish, op->alpha, op->beta}, gate.scale};
  if (op->kind == UnaryKind::Clip && op->alpha == 0 && op->beta > 0 && std::isfinite(op->beta) && inner.core == x) {
    return Gated{
        {UnaryKind::HardSwish, static_cast<float>(inner.scale / op->beta), static_cast<float>(inner.offset / op->beta)},
        gate.scale * op->beta};
  }
  return std::nullopt;
}

/// The axes of a mean over the trailing axes of its operand, if `value` is one.
const Reduce* trailing_mean(const Value* value) {
  const auto* op = value->made_by<Reduce>();
  return op != nullptr && op->kind == ReduceKind::Mean && op->axes.front() + op->axes.size() == value->rank() ? op
                                                                                                              : nullptr;
}

}  // namespace

/// x sigmoid(x) -> Silu;  x tanh(softplus(x)) -> Mish;  x (1 + erf(x / √2)) / 2 -> Gelu;  x clip(x + 3, 0, 6) / 6 ->
/// HardSwish
Patch recognise_gated_activation(Graph& graph, const Node& node) {
  if (node.as<Binary>() == nullptr) return {};
  // The constant factor may come last, so the match is left to the last node of the spelling.
  const Affine whole(node.output());
  if (whole.offset != 0) return {};
  for (const auto& [left, right] : operand_orders(whole.core->producer, BinaryKind::Mul)) {
    for (const Value* x : {left, Affine(left).core}) {
      const Affine outside(left, x);
      const std::optional<Gated> gated = outside.offset == 0 ? match_gate(x, right) : std::nullopt;
      if (gated && is_close(whole.scale * outside.scale * gated->factor, 1) && x->shape == node.output()->shape) {
        return replace(node, graph.add(gated->activation, {x}));
      }
    }
  }
  return {};
}

/// d / sqrt(mean(d²) + epsilon), where d = x - mean(x) -> Normalise
Patch recognise_layer_norm(Graph& graph, const Node& node) {
  if (!is_made_by(node.output(), BinaryKind::Div)) return {};
  const Value* centred = node.inputs[0];
  if (!is_made_by(centred, BinaryKind::Sub) || !is_made_by(node.inputs[1], UnaryKind::Sqrt)) return {};
  const Value* x = centred->operand(0);
  const Reduce* mean = trailing_mean(centred->operand(1));
  const Affine variance(node.inputs[1]->operand());
  const Reduce* second_mean = trailing_mean(variance.core);
  if (mean == nullptr || second_mean == nullptr || mean->axes != second_mean->axes ||
      centred->operand(1)->operand() != x || variance.scale != 1) {
    return {};
  }
  const Value* squares = variance.core->operand();
  if (!is_made_by(squares, BinaryKind::Mul) || squares->producer->inputs != Values{centred, centred}) return {};
  return replace(node, graph.add(Normalise{mean->axes.front(), static_cast<float>(variance.offset)}, {x}));
}

/// where(not x == x, c, x) -> replace_nan(x, c), which PyTorch puts after the softmax of attention
Patch recognise_nan_replacement(Graph& graph, const Node& node) {
  if (node.as<Where>() == nullptr || node.output()->type != DataType::Float32) return {};
  const Value* x = node.inputs[2];
  const Value* condition = node.inputs[0];
  const std::optional<double> replacement = uniform_value(node.inputs[1]);
  if (!replacement || x->shape != node.output()->shape || !is_made_by(condition, BinaryKind::Equal) ||
      uniform_value(condition->operand(1)) != 0 || !is_made_by(condition->operand(), BinaryKind::Equal) ||
      condition->operand()->producer->inputs != Values{x, x}) {
    return {};
  }
  return replace(node, Expr(graph, x).unary(UnaryKind::ReplaceNan, static_cast<float>(*replacement)));
}

}  // namespace tercel::passes
