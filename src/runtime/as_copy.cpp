// Lowering rules that leave an operator to the scheduler's views and copies.

#include "ops/expr.hpp"
#include "ops/movement.hpp"
#include "runtime/lowering.hpp"

namespace tercel::lowering {

Rule space_to_depth_as_copy() {
  return {"space to depth as a copy", [](Graph& graph, const Node& node) -> Patch {
            const auto* op = node.as<SpaceToDepth>();
            if (op == nullptr) return {};
            const Expr x(graph, node.inputs[0]);
            return replace(
                node, x.reshape(op->blocked(x.shape())).transpose(op->permutation()).reshape(node.output()->shape));
          }};
}

Rule pad_as_concat() {
  return {"pad as concat", [](Graph& graph, const Node& node) -> Patch {
            const auto* op = node.as<Pad>();
            if (op == nullptr || op->mode != PadMode::Constant) return {};
            Expr x(graph, node.inputs[0]);
            const Expr fill = Expr(graph, node.inputs[1]).reshape({});
            for (size_t axis = x.rank(); axis-- > 0;) {
              const auto border = [&](int64_t width) {
                Shape shape = x.shape();
                shape[axis] = width;
                return fill.broadcast(shape);
              };
              if (op->before[axis] + op->after[axis] > 0)
                x = concat({border(op->before[axis]), x, border(op->after[axis])}, axis);
            }
            return replace(node, x);
          }};
}

}  // namespace tercel::lowering
