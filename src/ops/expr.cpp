#include "ops/expr.hpp"

#include <algorithm>
#include <numeric>

#include "ops/elementwise.hpp"
#include "ops/indexing.hpp"
#include "ops/matmul.hpp"
#include "ops/movement.hpp"
#include "ops/support.hpp"
#include "ops/views.hpp"

namespace tercel {

size_t Expr::axis(int64_t index) const {
  const int64_t count = std::ssize(shape());
  if (index < -count || index >= count) fail("{} has no axis {}", to_string(*value_), index);
  return index < 0 ? index + count : index;
}

Expr Expr::scalar(double value) const { return constant(make_tensor({}, std::vector{value}, type())); }

Expr Expr::iota(int64_t count, size_t dimensions) const {
  Tensor numbers(DataType::Int64, {count});
  std::iota(numbers.data<int64_t>(), numbers.data<int64_t>() + count, 0);
  return constant(numbers).along(0, dimensions);
}

Expr Expr::reshape(Shape target) const {
  if (target == shape()) return *this;
  return value_->constant ? constant(value_->constant->reshaped(std::move(target))) : apply(Reshape{std::move(target)});
}

Expr Expr::with_rank(size_t target) const {
  if (rank() > target) fail("expected at most {} dimensions, not {}", target, to_string(*value_));
  Shape padded = shape();
  padded.insert(padded.begin(), target - rank(), 1);
  return reshape(padded);
}

Expr Expr::along(size_t index, size_t dimensions) const {
  require(index < dimensions, "a tensor of {} dimensions has no axis {}", dimensions, index);
  Shape target(dimensions, 1);
  target[index] = value_->size();
  return reshape(target);
}

Expr Expr::unsqueeze(size_t index) const {
  if (index != rank()) expect_axis(*value_, index);
  Shape target = shape();
  target.insert(target.begin() + index, 1);
  return reshape(target);
}

Expr Expr::squeeze(size_t index) const {
  expect_axis(*value_, index);
  Shape target = shape();
  target.erase(target.begin() + index);
  return reshape(target);
}

Expr Expr::transpose(Axes permutation) const {
  return permutation == all_axes(rank()) ? *this : apply(Transpose{std::move(permutation)});
}

Expr Expr::move_axis(size_t from, size_t to) const {
  expect_axis(*value_, std::max(from, to));
  Axes permutation = all_axes(rank());
  permutation.erase(permutation.begin() + from);
  permutation.insert(permutation.begin() + to, from);
  return transpose(permutation);
}

Expr Expr::slice(size_t index, int64_t start, int64_t count, int64_t step) const {
  expect_axis(*value_, index);
  return start == 0 && step == 1 && count == shape()[index] ? *this
                                                            : apply(Slice::along(shape(), index, start, count, step));
}

Expr Expr::reverse(size_t index) const { return slice(index, dim(index) - 1, dim(index), -1); }

Expr Expr::broadcast(Shape target) const {
  const Expr ranked = with_rank(target.size());
  return target == ranked.shape() ? ranked : ranked.apply(Broadcast{std::move(target)});
}

Expr Expr::pad(size_t index, int64_t before, int64_t after, double fill) const {
  expect_axis(*value_, index);
  Pad op{Shape(rank()), Shape(rank())};
  op.before[index] = before;
  op.after[index] = after;
  return before == 0 && after == 0 ? *this : apply(op, scalar(fill));
}

Expr Expr::cast(DataType target) const { return target == type() ? *this : apply(Cast{target}); }

Expr Expr::unary(UnaryKind kind, float alpha, float beta) const { return apply(Unary{kind, alpha, beta}); }

Expr Expr::reduce(ReduceKind kind, Axes axes) const {
  std::ranges::sort(axes);
  return axes.empty() ? *this : apply(Reduce{kind, std::move(axes)});
}

Expr Expr::gather(size_t index, const Expr& positions) const {
  return apply(Gather{index}, positions.cast(DataType::Int64));
}

Expr binary(BinaryKind kind, const Expr& a, const Expr& b) {
  const size_t rank = std::max(a.rank(), b.rank());
  return a.with_rank(rank).apply(Binary{kind}, b.with_rank(rank));
}

Expr where(const Expr& condition, const Expr& if_true, const Expr& if_false) {
  const size_t rank = std::max({condition.rank(), if_true.rank(), if_false.rank()});
  return condition.with_rank(rank).apply(Where{}, if_true.with_rank(rank), if_false.with_rank(rank));
}

Expr matmul(const Expr& a, const Expr& b) {
  if (a.rank() == 1) {
    const Expr row = matmul(a.unsqueeze(0), b);
    return row.squeeze(row.axis(b.rank() == 1 ? -1 : -2));
  }
  if (b.rank() == 1) return matmul(a, b.unsqueeze(1)).squeeze(a.rank() - 1);
  const size_t rank = std::max(a.rank(), b.rank());
  return a.with_rank(rank).apply(MatMul{}, b.with_rank(rank));
}

Expr concat(const std::vector<Expr>& parts, size_t axis) {
  require(!parts.empty(), "there is nothing to join");
  if (parts.size() == 1) return parts.front();
  Graph& graph = parts.front().graph();
  return {graph, graph.add(Concat{axis}, Values(parts.begin(), parts.end()))};
}

std::optional<double> uniform_value(const Value* value) {
  if (!value->constant || value->size() == 0) return std::nullopt;
  const Tensor& tensor = *value->constant;
  const size_t bytes = size_of(tensor.type());
  if (!std::equal(tensor.data() + bytes, tensor.data() + tensor.byte_size(), tensor.data())) return std::nullopt;
  return values_of<double>(gather_elements(tensor, Strided{})).front();
}

std::vector<std::pair<const Value*, const Value*>> operand_orders(const Node* node, BinaryKind kind) {
  const Binary* op = node != nullptr ? node->as<Binary>() : nullptr;
  if (op == nullptr || op->kind != kind) return {};
  return {{node->inputs[0], node->inputs[1]}, {node->inputs[1], node->inputs[0]}};
}

}  // namespace tercel
