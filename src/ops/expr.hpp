#pragma once

#include <vector>

#include "graph/graph.hpp"
#include "graph/strided.hpp"
#include "ops/binary_math.hpp"
#include "ops/reduce.hpp"
#include "ops/unary_math.hpp"

namespace tercel {

/// A value with its graph, so that compositions read as formulas. What would change nothing adds no node.
class Expr {
 public:
  Expr(Graph& graph, const Value* value) : graph_(&graph), value_(value) {}

  operator const Value*() const { return value_; }
  const Value* operator->() const { return value_; }
  [[nodiscard]] Graph& graph() const { return *graph_; }
  [[nodiscard]] DataType type() const { return value_->type; }
  [[nodiscard]] const Shape& shape() const { return value_->shape; }
  [[nodiscard]] size_t rank() const { return value_->rank(); }
  /// Throws if there is no such axis. A negative one counts from the end.
  [[nodiscard]] size_t axis(int64_t index) const;
  [[nodiscard]] int64_t dim(int64_t index) const { return shape()[axis(index)]; }

  /// `op` of this and the further operands.
  template <Primitive Op, typename... Others>
  [[nodiscard]] Expr apply(Op op, const Others&... others) const {
    return {*graph_, graph_->add(std::move(op), {value_, others...})};
  }

  [[nodiscard]] Expr constant(Tensor tensor) const { return {*graph_, graph_->constant(std::move(tensor))}; }
  /// A scalar of this type.
  [[nodiscard]] Expr scalar(double value) const;
  /// The Int64 numbers from 0 to count - 1, along the first of `dimensions` axes.
  [[nodiscard]] Expr iota(int64_t count, size_t dimensions = 1) const;

  [[nodiscard]] Expr reshape(Shape target) const;
  /// With leading dimensions of size 1 added.
  [[nodiscard]] Expr with_rank(size_t target) const;
  /// A vector, with dimensions of size 1 added so that it lies along one of `dimensions` axes.
  [[nodiscard]] Expr along(size_t index, size_t dimensions) const;
  [[nodiscard]] Expr unsqueeze(size_t index) const;
  [[nodiscard]] Expr squeeze(size_t index) const;
  [[nodiscard]] Expr transpose(Axes permutation) const;
  [[nodiscard]] Expr move_axis(size_t from, size_t to) const;
  [[nodiscard]] Expr slice(size_t index, int64_t start, int64_t count, int64_t step = 1) const;
  /// One position along an axis, which goes.
  [[nodiscard]] Expr select(size_t index, int64_t position) const { return slice(index, position, 1).squeeze(index); }
  [[nodiscard]] Expr reverse(size_t index) const;
  [[nodiscard]] Expr broadcast(Shape target) const;
  /// With `fill` added around one axis.
  [[nodiscard]] Expr pad(size_t index, int64_t before, int64_t after, double fill = 0) const;
  [[nodiscard]] Expr cast(DataType target) const;
  [[nodiscard]] Expr unary(UnaryKind kind, float alpha = 0, float beta = 0) const;
  [[nodiscard]] Expr reduce(ReduceKind kind, Axes axes) const;
  [[nodiscard]] Expr gather(size_t index, const Expr& positions) const;

 private:
  Graph* graph_;
  const Value* value_;
};

// These broadcast as NumPy does.
Expr binary(BinaryKind kind, const Expr& a, const Expr& b);
Expr where(const Expr& condition, const Expr& if_true, const Expr& if_false);
Expr matmul(const Expr& a, const Expr& b);

Expr concat(const std::vector<Expr>& parts, size_t axis);

inline Expr operator+(const Expr& a, const Expr& b) { return binary(BinaryKind::Add, a, b); }
inline Expr operator-(const Expr& a, const Expr& b) { return binary(BinaryKind::Sub, a, b); }
inline Expr operator*(const Expr& a, const Expr& b) { return binary(BinaryKind::Mul, a, b); }
inline Expr operator/(const Expr& a, const Expr& b) { return binary(BinaryKind::Div, a, b); }
inline Expr operator<(const Expr& a, const Expr& b) { return binary(BinaryKind::Less, a, b); }
inline Expr operator<=(const Expr& a, const Expr& b) { return binary(BinaryKind::LessOrEqual, a, b); }
inline Expr equal(const Expr& a, const Expr& b) { return binary(BinaryKind::Equal, a, b); }
inline Expr plus(const Expr& a, double b) { return b == 0 ? a : a + a.scalar(b); }
inline Expr times(const Expr& a, double b) { return b == 1 ? a : a * a.scalar(b); }

/// The number that every element of a constant equals, if there is one.
std::optional<double> uniform_value(const Value* value);

/// For a node that is the commutative `kind` of two operands, both their orders; otherwise none.
std::vector<std::pair<const Value*, const Value*>> operand_orders(const Node* node, BinaryKind kind);

}  // namespace tercel
