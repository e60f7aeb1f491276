#include "train/gradient_rules.hpp"

#include <algorithm>

#include "base/fail.hpp"
#include "ops/cost_volume.hpp"
#include "ops/flow_gradients.hpp"
#include "ops/gradients.hpp"
#include "ops/matmul.hpp"
#include "ops/movement.hpp"
#include "ops/pool.hpp"
#include "ops/resize.hpp"
#include "ops/training.hpp"
#include "ops/views.hpp"

namespace tercel::train {
namespace {

/// Undoes broadcasting.
Expr summed_to(const Expr& gradient, const Shape& shape) {
  Axes axes = all_axes(shape.size());
  std::erase_if(axes, [&](size_t axis) { return shape[axis] == gradient.shape()[axis]; });
  return gradient.reduce(ReduceKind::Sum, axes);
}

Expr flipped(const Expr& matrices) { return matrices.move_axis(matrices.rank() - 1, matrices.rank() - 2); }

// Arithmetic.

Expr gradient(const Unary& op, const Backward& at) { return unary_gradient(op, at); }

Expr before_summing(BinaryKind kind, const Backward& at) {
  using enum BinaryKind;
  const Expr a = at.operand(0);
  const Expr b = at.operand(1);
  const bool first = at.index == 0;
  switch (kind) {
    case Add: return at.dy;
    case Sub: return first ? at.dy : at.dy.unary(UnaryKind::Neg);
    case Mul: return at.dy * (first ? b : a);
    case Div: return first ? at.dy / b : (at.dy * at.y() / b).unary(UnaryKind::Neg);
    case Pow: return at.dy * (first ? b * binary(Pow, a, plus(b, -1)) : at.y() * a.unary(UnaryKind::Log));
    case Min:
    case Max: {
      const Expr to_first = where_positive(at.dy, kind == Max ? a - b : b - a);
      return first ? to_first : at.dy - to_first;
    }
    default: fail("{} has no gradient", Binary{kind}.name());
  }
}

Expr gradient(const Binary& op, const Backward& at) { return summed_to(before_summing(op.kind, at), at.x().shape()); }

Expr gradient(const Where& /*op*/, const Backward& at) {
  const Expr zero = at.dy.scalar(0);
  return summed_to(where(at.operand(0), at.index == 1 ? at.dy : zero, at.index == 1 ? zero : at.dy), at.x().shape());
}

Expr gradient(const Cast& /*op*/, const Backward& at) { return at.dy.cast(at.x().type()); }
Expr gradient(const Dropout& op, const Backward& at) { return at.dy.apply(op, at.operand(1)); }

Expr gradient(const MatMul& /*op*/, const Backward& at) {
  const Expr a = at.operand(0);
  const Expr b = at.operand(1);
  // Weights that serve a whole batch of matrices get their sum from one long product.
  if (at.index == 1 && b->size() == b.dim(-2) * b.dim(-1)) {
    const auto rows = [](const Expr& x) { return x.reshape({x->size() / x.dim(-1), x.dim(-1)}); };
    return matmul(flipped(rows(a)), rows(at.dy)).reshape(b.shape());
  }
  return summed_to(at.index == 0 ? matmul(at.dy, flipped(b)) : matmul(flipped(a), at.dy), at.x().shape());
}

// Along axes.

Expr gradient(const Reduce& op, const Backward& at) {
  const Expr x = at.x();
  const double share = static_cast<double>(at.y()->size()) / static_cast<double>(x->size());
  if (op.kind == ReduceKind::Sum) return at.dy.broadcast(x.shape());
  if (op.kind == ReduceKind::Mean) return times(at.dy, share).broadcast(x.shape());
  require(op.kind != ReduceKind::Product, "{} has no gradient", op.name());
  const Expr is_extreme = x.scalar(1) - (x - at.y()).unary(UnaryKind::Abs).unary(UnaryKind::Sign);
  return is_extreme * (at.dy / is_extreme.reduce(ReduceKind::Sum, op.axes));
}

Expr gradient(const Softmax& op, const Backward& at) {
  return at.y() * (at.dy - (at.dy * at.y()).reduce(ReduceKind::Sum, {op.axis}));
}

Expr gradient(const Normalise& op, const Backward& at) {
  Axes axes = all_axes(at.dy.rank());
  axes.erase(axes.begin(), axes.begin() + static_cast<ptrdiff_t>(op.first_axis));
  const auto mean = [&](const Expr& x) { return x.reduce(ReduceKind::Mean, axes); };
  const Expr centred = at.x() - mean(at.x());
  const Expr deviation = plus(mean(centred * centred), op.epsilon).unary(UnaryKind::Sqrt);
  return (at.dy - mean(at.dy) - at.y() * mean(at.dy * at.y())) / deviation;
}

Expr gradient(const CrossEntropy& /*op*/, const Backward& at) {
  require(at.index == 0, "the targets of a cross-entropy have no gradient");
  return Expr(at.dy.graph(), at.node.outputs[1]) * at.dy;
}

// Movement.

Expr gradient(const Reshape& /*op*/, const Backward& at) { return at.dy.reshape(at.x().shape()); }
Expr gradient(const Transpose& op, const Backward& at) { return at.dy.apply(op.inverse()); }
Expr gradient(const Broadcast& /*op*/, const Backward& at) { return summed_to(at.dy, at.x().shape()); }

Expr gradient(const Slice& op, const Backward& at) {
  Expr dx = at.dy;
  for (size_t axis = 0; axis < dx.rank(); ++axis) {
    const int64_t step = std::abs(op.steps[axis]);
    const int64_t span = (op.shape[axis] - 1) * step + 1;
    if (op.steps[axis] < 0) dx = dx.reverse(axis);
    if (span > op.shape[axis]) {
      Shape spread = dx.shape();
      spread[axis] *= step;
      dx = dx.unsqueeze(axis + 1).pad(axis + 1, 0, step - 1).reshape(spread).slice(axis, 0, span);
    }
    const int64_t first = op.steps[axis] < 0 ? op.starts[axis] - span + 1 : op.starts[axis];
    dx = dx.pad(axis, first, at.x().shape()[axis] - first - span);
  }
  return dx;
}

Expr gradient(const Concat& op, const Backward& at) {
  int64_t start = 0;
  for (size_t i = 0; i < at.index; ++i) start += at.node.inputs[i]->shape[op.axis];
  return at.dy.slice(op.axis, start, at.x().shape()[op.axis]);
}

Expr gradient(const Pad& op, const Backward& at) {
  require(op.mode == PadMode::Constant && at.index == 0, "only padding with a constant has a gradient");
  return at.dy.apply(Slice{op.before, Shape(at.dy.rank(), 1), at.x().shape()});
}

Expr gradient(const SpaceToDepth& op, const Backward& at) {
  const Transpose order{op.permutation()};
  const Shape blocks = order.infer({{at.dy.type(), op.blocked(at.x().shape())}}).front().shape;
  return at.dy.reshape(blocks).apply(order.inverse()).reshape(at.x().shape());
}

// Resampling is linear along each axis, so its gradient resamples with the transposed tables.

Taps transposed(const Taps& taps, int64_t size) {
  std::vector<std::vector<std::pair<int32_t, float>>> readers(size);
  for (int64_t i = 0; i < std::ssize(taps.sources); ++i) {
    if (taps.weights[i] != 0) readers[taps.sources[i]].emplace_back(i / taps.count, taps.weights[i]);
  }
  Taps result;
  for (const auto& own : readers) result.count = std::max(result.count, std::ssize(own));
  for (auto& own : readers) {
    own.resize(result.count, {own.empty() ? 0 : own.front().first, 0.0F});
    for (const auto& [source, weight] : own) {
      result.sources.push_back(source);
      result.weights.push_back(weight);
    }
  }
  return result;
}

Expr gradient(const Resize& op, const Backward& at) {
  return at.dy.apply(Resize{transposed(op.rows, at.x().dim(2)), transposed(op.columns, at.x().dim(3))});
}

Expr gradient(const Pool& op, const Backward& at) {
  require(op.window.size() == 2, "only pools over images have a gradient");
  if (op.kind == PoolKind::Max) return at.x().apply(MaxPoolGradient{op.window}, at.dy);
  const auto averaging = [&](size_t axis) {
    const int64_t size = at.x().shape()[2 + axis];
    Taps taps{.count = op.window[axis].size};
    for_each_index({at.dy.shape()[2 + axis], taps.count}, [&](const auto& index) {
      const int64_t source = op.window[axis].source(index[0], index[1]);
      const bool inside = source >= 0 && source < size;
      taps.sources.push_back(inside ? static_cast<int32_t>(source) : 0);
      taps.weights.push_back(inside ? 1 / static_cast<float>(op.counted_taps(axis, index[0], size)) : 0);
    });
    return taps;
  };
  return gradient(Resize{averaging(0), averaging(1)}, at);
}

Expr gradient(const Warp& op, const Backward& at) {
  return at.operand(0).apply(WarpGradient{op, at.index == 1}, at.operand(1), at.dy);
}

Expr gradient(const CostVolume& op, const Backward& at) {
  return at.operand(1 - at.index).apply(CostVolumeGradient{op.radius, at.index == 1}, at.dy);
}

// A convolution and a transposed one are each other's gradients.

Expr weight_gradient(const Conv& conv, const Expr& image, const Expr& dy, size_t index) {
  require(conv.window.size() == 2, "only convolutions of one or two dimensions can be trained");
  const Values both = dy.graph().add_node(make_operator(ConvWeightGradient{conv}), {image, dy});
  return index == 1 ? Expr(dy.graph(), both[0]).transpose({3, 2, 0, 1}) : Expr(dy.graph(), both[1]);
}

Expr no_bias(const Expr& x) { return x.scalar(0).broadcast({x.dim(1)}); }

Expr gradient(const Conv& op, const Backward& at) {
  if (at.index > 0) return weight_gradient(op, at.operand(0), at.dy, at.index);
  ConvTranspose back{op.window, op.groups};
  for (size_t axis = 0; axis < back.window.size(); ++axis) {
    WindowAxis& own = back.window[axis];
    own.pad_after = own.source(at.dy.shape()[2 + axis] - 1, own.size - 1) + 1 - at.x().shape()[2 + axis];
  }
  return at.dy.apply(back, at.operand(1), no_bias(at.x()));
}

Expr gradient(const ConvTranspose& op, const Backward& at) {
  if (at.index == 2) return summed_to(at.dy, at.x().along(1, at.dy.rank()).shape()).reshape(at.x().shape());
  // Rows that only negative padding has added depend on nothing but the bias.
  Conv back{op.window, op.groups};
  Expr dy = at.dy;
  for (size_t axis = 0; axis < back.window.size(); ++axis) {
    WindowAxis& own = back.window[axis];
    const int64_t before = std::max<int64_t>(-own.pad_before, 0);
    const int64_t after = std::max<int64_t>(-own.pad_after, 0);
    dy = dy.slice(2 + axis, before, dy.shape()[2 + axis] - before - after);
    own.pad_before += before;
    own.pad_after += after;
  }
  return at.index == 0 ? dy.apply(back, at.operand(1), no_bias(at.x())) : weight_gradient(back, dy, at.operand(0), 1);
}

template <Primitive Op, Primitive... Others>
Expr gradient_among(const Backward& at) {
  if (const Op* op = at.node.as<Op>()) return gradient(*op, at);
  if constexpr (sizeof...(Others) > 0) {
    return gradient_among<Others...>(at);
  } else {
    fail("{} has no gradient", at.node.op->name());
  }
}

}  // namespace

Expr gradient_by_input(const Backward& at) {
  return gradient_among<Conv, ConvTranspose, MatMul, Unary, Binary, Where, Cast, Dropout, Reduce, Softmax, Normalise,
                        CrossEntropy, Reshape, Transpose, Broadcast, Slice, Concat, Pad, SpaceToDepth, Resize, Pool,
                        Warp, CostVolume>(at);
}

}  // namespace tercel::train
