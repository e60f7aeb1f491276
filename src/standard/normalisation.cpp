#include "ops/pool.hpp"
#include "standard/registry.hpp"

namespace tercel::standard {
namespace {

float epsilon_of(const Call& call) { return call.real("epsilon", 1e-5F); }
Expr mean(const Expr& x, const Axes& axes) { return x.reduce(ReduceKind::Mean, axes); }
Expr variance(const Expr& x, const Axes& axes) {
  const Expr centred = x - mean(x, axes);
  return mean(centred * centred, axes);
}
Expr deviation(const Expr& spread, double epsilon) { return plus(spread, epsilon).unary(UnaryKind::Sqrt); }

/// A parameter that starts at the channel axis of `x`.
Expr per_channel(const Expr& parameter, const Expr& x) {
  Shape shape = parameter.shape();
  if (x.rank() > 1) shape.insert(shape.begin(), 1);
  shape.resize(x.rank(), 1);
  return parameter.cast(x.type()).reshape(shape);
}

/// x * factor + offset, which fold to constants and then into a convolution's weights.
Results batch_norm(const Call& call) {
  const Expr x = call[0];
  const auto parameter = [&](size_t index) { return per_channel(call[index], x); };
  const auto normalise = [&](const Expr& centre, const Expr& spread) {
    const Expr factor = parameter(1) / deviation(spread, epsilon_of(call));
    return x * factor + (parameter(2) - centre * factor);
  };
  if (!call.flag("training_mode")) {
    require(!call.wants(1), "batch normalisation is in training mode; export the model in evaluation mode");
    return normalise(parameter(3), parameter(4));
  }
  Axes axes = axes_from(2, x.rank());
  axes.push_back(0);
  const double momentum = call.real("momentum", 0.9F);
  const auto updated = [&](size_t index, const Expr& current) {
    return (times(parameter(index), momentum) + times(current, 1 - momentum)).reshape(call[index].shape());
  };
  return {normalise(mean(x, axes), variance(x, axes)), updated(3, mean(x, axes)), updated(4, variance(x, axes))};
}

Results group_norm(const Call& call) {
  const Expr x = call[0];
  const int64_t groups = checked_size(call.integer("num_groups"), "num_groups", 1);
  const Expr grouped =
      x.reshape({x.dim(0), groups, extent(x.shape(), 1, x.rank()) / groups}).apply(Normalise{2, epsilon_of(call)});
  // Opset 18 scales by group, and later ones by channel.
  const Expr y = call[1]->size() == x.dim(1) ? grouped.reshape(x.shape()) : grouped;
  return (y * per_channel(call[1], y) + per_channel(call[2], y)).reshape(x.shape());
}

Results instance_norm(const Call& call) {
  const Expr x = call[0];
  return x.apply(Normalise{2, epsilon_of(call)}) * per_channel(call[1], x) + per_channel(call[2], x);
}

Results layer_norm(const Call& call) {
  const Expr x = call[0];
  const Axes axes = axes_from(call.axis(-1), x.rank());
  const Expr scaled = x.apply(Normalise{axes.front(), epsilon_of(call)}) * call[1];
  const Expr y = call.has(2) ? scaled + call[2] : scaled;
  if (!call.wants(1) && !call.wants(2)) return y;
  const DataType stash = call.type("stash_type", DataType::Float32);
  return {y, mean(x, axes).cast(stash), (x.scalar(1) / deviation(variance(x, axes), epsilon_of(call))).cast(stash)};
}

Results rms_norm(const Call& call) {
  const Expr x = call[0];
  return (x / deviation(mean(x * x, axes_from(call.axis(-1), x.rank())), epsilon_of(call))).cast(call[1].type()) *
         call[1];
}

Results mean_variance_norm(const Call& call) {
  const Expr x = call[0];
  Axes axes = to_axes(call.integers("axes", {0, 2, 3}), x.rank());
  if (axes.empty()) axes = all_axes(x.rank());
  return (x - mean(x, axes)) / plus(deviation(variance(x, axes), 0), call.real("epsilon", 1e-9F));
}

Results lp_norm(const Call& call) {
  const Expr x = call[0];
  const int64_t p = call.integer("p", 2);
  require(p == 1 || p == 2, "p cannot be {}", p);
  const Expr total = (p == 1 ? x.unary(UnaryKind::Abs) : x * x).reduce(ReduceKind::Sum, {call.axis(-1)});
  const Expr norm = p == 1 ? total : total.unary(UnaryKind::Sqrt);
  return x / where(equal(norm, norm.scalar(0)), norm.scalar(1), norm);
}

/// The mean of the squares in neighbouring channels is an average pool down the channel axis.
Results local_response_norm(const Call& call) {
  const Expr x = call[0];
  const int64_t size = checked_size(call.integer("size"), "size", 1);
  const WindowAxis channels{.size = size, .pad_before = (size - 1) / 2, .pad_after = size / 2};
  const Pool pool{PoolKind::Average, {channels, {}}, {{channels.pad_before, channels.pad_after}, {0, 0}}};
  const Expr squares =
      (x * x).reshape({x.dim(0), 1, x.dim(1), extent(x.shape(), 2, x.rank())}).apply(pool).reshape(x.shape());
  const Expr base = plus(times(squares, call.real("alpha", 1e-4F)), call.real("bias", 1));
  return x / binary(BinaryKind::Pow, base, x.scalar(call.real("beta", 0.75F)));
}

}  // namespace

void define_normalisation(Registry& registry) {
  registry["BatchNormalization"] = {batch_norm};
  registry["GroupNormalization"] = {group_norm};
  registry["InstanceNormalization"] = {instance_norm};
  registry["LayerNormalization"] = {layer_norm};
  registry["RMSNormalization"] = {rms_norm};
  registry["MeanVarianceNormalization"] = {mean_variance_norm};
  registry["LpNormalization"] = {lp_norm};
  registry["LRN"] = {local_response_norm};
}

}  // namespace tercel::standard
