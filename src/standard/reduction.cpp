// Reductions, running totals, softmax and losses.

#include <algorithm>

#include "base/numbers.hpp"
#include "ops/indexing.hpp"
#include "standard/registry.hpp"

namespace tercel::standard {
namespace {

using Reducer = std::function<Expr(const Expr&, const Axes&)>;

Expr sum(const Expr& x, const Axes& axes) { return x.reduce(ReduceKind::Sum, axes); }

/// The peak is taken out so that nothing overflows; an infinite one would give NaN, so it is clipped.
Expr log_sum_exp(const Expr& x, const Axes& axes) {
  constexpr float kLargest = std::numeric_limits<float>::max();
  const Expr peak = x.reduce(ReduceKind::Max, axes).unary(UnaryKind::Clip, -kLargest, kLargest);
  return sum((x - peak).unary(UnaryKind::Exp), axes).unary(UnaryKind::Log) + peak;
}

/// Runs a reducer that needs real numbers on integers too.
Reducer on_reals(const Reducer& reducer) {
  return [reducer](const Expr& x, const Axes& axes) {
    return reducer(x.cast(is_float(x.type()) ? x.type() : DataType::Float64), axes).cast(x.type());
  };
}

Results reduce(const Call& call, const Reducer& reducer) {
  const Expr x = call[0];
  Axes axes = to_axes(call.integers_in(1, "axes"), x.rank());
  if (axes.empty() && !call.flag("noop_with_empty_axes")) axes = all_axes(x.rank());
  Shape shape;
  for (size_t axis = 0; axis < x.rank(); ++axis) {
    if (std::ranges::count(axes, axis) == 0) shape.push_back(x.shape()[axis]);
  }
  const Expr result = reducer(x, axes);
  return call.flag("keepdims", true) ? result : result.reshape(shape);
}

Results accumulate(const Call& call, bool product) {
  const size_t axis = call[0].axis(call.integer_in(1));
  const auto in_direction = [&](const Expr& x) { return call.flag("reverse") ? x.reverse(axis) : x; };
  Expr x = in_direction(call[0]);
  if (call.flag("exclusive")) x = x.pad(axis, 1, 0, product ? 1 : 0).slice(axis, 0, x.shape()[axis]);
  return in_direction(x.apply(Accumulate{axis, product}));
}

/// Before opset 13, these operators act on all the axes from `axis` on, as one.
Results along_softmax_axis(const Call& call, Expr (*function)(const Expr&, size_t)) {
  const Expr x = call[0];
  const size_t axis = call.axis(call.opset() < 13 ? 1 : -1);
  if (call.opset() >= 13 || axis + 1 == x.rank()) return function(x, axis);
  return function(x.reshape({extent(x.shape(), 0, axis), extent(x.shape(), axis, x.rank())}), 1).reshape(x.shape());
}

Expr hardmax(const Expr& x, size_t axis) {
  return equal(arg_extreme(x, axis, true), x.iota(x.shape()[axis]).along(axis, x.rank())).cast(x.type());
}

Expr negative_log_likelihood(const Call& call, const Expr& log_probabilities) {
  Expr targets = call[1].cast(DataType::Int64);
  const Expr zero = log_probabilities.scalar(0);
  Expr ignored = zero.cast(DataType::Bool).broadcast(targets.shape());
  if (call.has("ignore_index")) ignored = equal(targets, call.constant(Integers{call.integer("ignore_index")}));
  targets = where(ignored, targets.scalar(0), targets);
  const Expr weights = where(ignored, zero, call.has(2) ? call[2].gather(0, targets) : zero.scalar(1));
  const Expr picked = log_probabilities.apply(GatherElements{1}, targets.unsqueeze(1)).squeeze(1);
  const Expr losses = where(ignored, zero, picked.unary(UnaryKind::Neg) * weights);

  const std::string_view reduction = call.choice("reduction", {"mean", "sum", "none"});
  const auto total = [](const Expr& x) { return sum(x, all_axes(x.rank())).reshape({}); };
  return reduction == "none" ? losses : reduction == "sum" ? total(losses) : total(losses) / total(weights);
}

}  // namespace

Expr log_softmax(const Expr& x, size_t axis) {
  const Expr shifted = x - x.reduce(ReduceKind::Max, {axis});
  return shifted - sum(shifted.unary(UnaryKind::Exp), {axis}).unary(UnaryKind::Log);
}

void define_reduction(Registry& registry) {
  const auto define = [&](std::string_view name, const Reducer& reducer) {
    registry[name] = {[reducer](const Call& call) { return reduce(call, reducer); }};
  };
  const auto plain = [](ReduceKind kind) {
    return [kind](const Expr& x, const Axes& axes) { return x.reduce(kind, axes); };
  };
  define("ReduceSum", sum);
  define("ReduceMean", plain(ReduceKind::Mean));
  define("ReduceMax", plain(ReduceKind::Max));
  define("ReduceMin", plain(ReduceKind::Min));
  define("ReduceProd", plain(ReduceKind::Product));
  define("ReduceSumSquare", [](const Expr& x, const Axes& axes) { return sum(x * x, axes); });
  define("ReduceL1", on_reals([](const Expr& x, const Axes& axes) { return sum(x.unary(UnaryKind::Abs), axes); }));
  define("ReduceL2", on_reals([](const Expr& x, const Axes& axes) { return sum(x * x, axes).unary(UnaryKind::Sqrt); }));
  define("ReduceLogSum", on_reals([](const Expr& x, const Axes& axes) { return sum(x, axes).unary(UnaryKind::Log); }));
  define("ReduceLogSumExp", on_reals(log_sum_exp));

  registry["CumSum"] = {[](const Call& call) { return accumulate(call, false); }};
  registry["CumProd"] = {[](const Call& call) { return accumulate(call, true); }};
  registry["Softmax"] = {[](const Call& call) {
    return along_softmax_axis(call, [](const Expr& x, size_t axis) { return x.apply(Softmax{axis}); });
  }};
  registry["LogSoftmax"] = {[](const Call& call) { return along_softmax_axis(call, log_softmax); }};
  registry["Hardmax"] = {[](const Call& call) { return along_softmax_axis(call, hardmax); }};
  registry["NegativeLogLikelihoodLoss"] = {[](const Call& call) { return negative_log_likelihood(call, call[0]); }};
  registry["SoftmaxCrossEntropyLoss"] = {[](const Call& call) -> Results {
    const Expr log_probabilities = log_softmax(call[0], 1);
    return {negative_log_likelihood(call, log_probabilities), log_probabilities};
  }};
}

}  // namespace tercel::standard
