// The Focus stem and the SPP pools of the YOLO family.

#include <algorithm>

#include "ops/movement.hpp"
#include "ops/pool.hpp"
#include "ops/views.hpp"
#include "passes/rules.hpp"

namespace tercel::passes {
namespace {

/// r for a max pool over the square of 2r + 1 pixels around each pixel; otherwise 0.
int64_t radius_of(const Node& node) {
  const auto* pool = node.as<Pool>();
  if (pool == nullptr || pool->kind != PoolKind::Max) return 0;
  const int64_t radius = pool->window[0].pad_before;
  return pool->window == Window(2, WindowAxis::centred(radius)) ? radius : 0;
}

}  // namespace

/// concat(x[::2, ::2], x[1::2, ::2], x[::2, 1::2], x[1::2, 1::2]) -> SpaceToDepth, with rows or columns first
Patch recognise_focus(Graph& graph, const Node& node) {
  const auto* concat = node.as<Concat>();
  if (concat == nullptr || concat->axis != 1 || node.inputs.size() != 4 || node.inputs[0]->made_by<Slice>() == nullptr)
    return {};
  const Value* x = node.inputs[0]->operand();
  if (x->rank() != 4 || x->shape[2] % 2 != 0 || x->shape[3] % 2 != 0) return {};
  const Shape quarter{x->shape[0], x->shape[1], x->shape[2] / 2, x->shape[3] / 2};
  for (const bool columns_first : {true, false}) {
    const bool matches = std::ranges::all_of(Shape{0, 1, 2, 3}, [&](int64_t i) {
      const auto* slice = node.inputs[i]->made_by<Slice>();
      const Slice wanted{{0, 0, columns_first ? i % 2 : i / 2, columns_first ? i / 2 : i % 2}, {1, 1, 2, 2}, quarter};
      const Strided source = Strided::row_major(x->shape);
      return slice != nullptr && node.inputs[i]->operand() == x &&
             slice->view(source).addresses_like(wanted.view(source));
    });
    if (matches) return replace(node, graph.add(SpaceToDepth{2, columns_first}, {x}));
  }
  return {};
}

/// maxpool(x, radius a + b) -> maxpool(maxpool(x, a), b), where the inner pool is computed anyway
Patch cascade_pools(Graph& graph, const Node& node) {
  const int64_t radius = radius_of(node);
  if (radius == 0) return {};
  const Node* inner = nullptr;
  for (const Node* sibling : node.inputs[0]->users) {
    if (radius_of(*sibling) < radius && radius_of(*sibling) > (inner != nullptr ? radius_of(*inner) : 0))
      inner = sibling;
  }
  if (inner == nullptr) return {};
  return replace(
      node, graph.add(Pool{PoolKind::Max, Window(2, WindowAxis::centred(radius - radius_of(*inner)))}, inner->outputs));
}

}  // namespace tercel::passes
