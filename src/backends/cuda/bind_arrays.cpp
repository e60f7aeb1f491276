// Copies, arithmetic, reductions and matrix products, on views of any rank.

#include <algorithm>
#include <array>

#include "backends/cuda/bindings.hpp"
#include "ops/matmul.hpp"
#include "ops/reduce.hpp"

namespace tercel::cuda {
namespace {

/// A walk over `axes` of operands whose sizes there are those of `shape` or 1. The first operand sets its order.
template <int Operands>
Walk<Operands> walk_over(const Shape& shape, const Axes& axes, const std::vector<View>& operands) {
  std::vector<Strided> parts(operands.size());
  for (size_t i = 0; i < operands.size(); ++i) {
    for (const size_t axis : axes) {
      parts[i].shape.push_back(shape[axis]);
      parts[i].strides.push_back(operands[i].shape[axis] == 1 ? 0 : operands[i].strides[axis]);
    }
  }
  coalesce(parts);
  Walk<Operands> walk;
  for (size_t axis = parts[0].shape.size(); axis-- > 0; ++walk.rank) {
    walk.count *= parts[0].shape[axis];
    walk.axes[walk.rank].extent = Divisor(parts[0].shape[axis]);
    for (size_t i = 0; i < parts.size(); ++i) walk.axes[walk.rank].strides[i] = parts[i].strides[axis];
  }
  return walk;
}

std::vector<View> output_and_inputs(const Step& step) {
  std::vector<View> views = step.writes;
  views.insert(views.end(), step.reads.begin(), step.reads.end());
  return views;
}

Elementwise on_operands(Elementwise work, const Operands& operands) {
  const std::vector<View> views = output_and_inputs(operands.step);
  work.walk = walk_over<3>(views[0].shape, all_axes(views[0].shape.size()), views);
  for (size_t i = 0; i < views.size(); ++i) work.arrays[i] = operands.array(views[i]);
  work.overflow = operands.overflow;
  return work;
}

Recipe bind_elementwise(Step& step, const Elementwise& work) {
  step.kernel = "elementwise";
  return [work](const Operands& operands) { return std::vector{map_elements(on_operands(work, operands))}; };
}

Recipe bind_unary(Step& step, const Binder& /*binder*/) {
  const Unary& op = *step.as<Unary>();
  if (const auto activation = fast_activation(op)) return bind_elementwise(step, {.activation = *activation});
  return bind_elementwise(step, {Elementwise::Kind::Unary, {.alpha = op.alpha, .beta = op.beta}, op.kind});
}

Recipe bind_binary(Step& step, const Binder& /*binder*/) {
  return bind_elementwise(step, {.kind = Elementwise::Kind::Binary, .binary = step.as<Binary>()->kind});
}

Recipe bind_rows(Step& step, RowWork::Kind kind, const Axes& along, float epsilon = 0) {
  const Shape& shape = step.reads[0].shape;
  Axes across = all_axes(shape.size());
  std::erase_if(across, [&](size_t axis) { return std::ranges::count(along, axis) > 0; });
  const RowWork work{.kind = kind,
                     .epsilon = epsilon,
                     .rows = walk_over<2>(shape, across, output_and_inputs(step)),
                     .row = walk_over<2>(shape, along, output_and_inputs(step))};
  step.kernel = "rows";
  return [work](const Operands& operands) {
    RowWork placed = work;
    placed.output = operands.array(operands.step.writes[0]);
    placed.input = operands.array(operands.step.reads[0]);
    placed.overflow = operands.overflow;
    return std::vector{map_rows(placed)};
  };
}

Recipe bind_reduce(Step& step, const Binder& /*binder*/) {
  using Kind = RowWork::Kind;
  constexpr std::array kKinds{Kind::Sum, Kind::Mean, Kind::Max, Kind::Min, Kind::Product};  // As in ReduceKind.
  return bind_rows(step, kKinds.at(static_cast<size_t>(step.as<Reduce>()->kind)), step.as<Reduce>()->axes);
}

Recipe bind_softmax(Step& step, const Binder& /*binder*/) {
  return bind_rows(step, RowWork::Kind::Softmax, {step.as<Softmax>()->axis});
}

Recipe bind_normalise(Step& step, const Binder& /*binder*/) {
  const Normalise& op = *step.as<Normalise>();
  Axes along = all_axes(step.reads[0].shape.size());
  std::erase_if(along, [&](size_t axis) { return axis < op.first_axis; });
  return bind_rows(step, RowWork::Kind::Normalise, along, op.epsilon);
}

Recipe bind_matmul(Step& step, const Binder& binder) {
  step.kernel = "matmul";
  return [tensor_cores = binder.target.half() && binder.target.device.capabilities.mma](const Operands& operands) {
    const std::vector<View> views = output_and_inputs(operands.step);
    const Shape& shape = views[0].shape;
    const size_t rows = shape.size() - 2;
    const auto matrix = [&](size_t i) {
      return Matrix{operands.array(views[i]), static_cast<int>(views[i].strides[rows]),
                    static_cast<int>(views[i].strides.back())};
    };
    return std::vector{multiply_matrices(
        {matrix(0), matrix(1), matrix(2), static_cast<int>(shape[rows]), static_cast<int>(shape.back()),
         static_cast<int>(views[1].shape.back()), walk_over<3>(shape, all_axes(rows), views), operands.overflow},
        tensor_cores)};
  };
}

}  // namespace

Recipe bind_copy(Step& step, const Binder& /*binder*/) {
  step.kernel = "copy";
  const DataType type = step.reads[0].type;
  if (type == DataType::Float32 || type == DataType::Float16) {
    return [](const Operands& operands) { return std::vector{map_elements(on_operands({}, operands))}; };
  }
  return [type](const Operands& operands) { return std::vector{copy_bits(on_operands({}, operands), size_of(type))}; };
}

std::span<const Binding> array_bindings() {
  static const std::array bindings{
      Binding{is<Unary>, bind_unary},
      Binding{is<Binary>, bind_binary},
      Binding{is<Cast>, bind_copy},
      Binding{is<Reduce>, bind_reduce},
      Binding{is<Softmax>, bind_softmax},
      Binding{is<Normalise>, bind_normalise},
      Binding{.matches = is<MatMul>, .bind = bind_matmul, .layouts = row_major_outputs},
  };
  return bindings;
}

}  // namespace tercel::cuda
