// Gathering, scattering and ranking.

#include "ops/indexing.hpp"

#include <algorithm>

#include "base/numbers.hpp"
#include "standard/registry.hpp"

namespace tercel::standard {
namespace {

Expr indices_of(const Call& call) { return call[1].cast(DataType::Int64); }

Shape joined(Shape front, const Shape& shape, size_t first) {
  front.insert(front.end(), shape.begin() + first, shape.end());
  return front;
}

/// Constant indices at even steps are a view.
Results gather(const Call& call) {
  const Expr x = call[0];
  const size_t axis = call.axis(0);
  const int64_t size = x.shape()[axis];
  if (call[1]->constant && call[1]->size() > 0) {
    Integers indices = call.integers_in(1);
    for (int64_t& index : indices) index = checked_index(index, size);
    const int64_t step = indices.size() > 1 ? indices[1] - indices[0] : 1;
    if (step != 0 &&
        std::ranges::adjacent_find(indices, [&](int64_t a, int64_t b) { return b - a != step; }) == indices.end()) {
      return x.slice(axis, indices[0], std::ssize(indices), step)
          .reshape(Gather{axis}.infer(types_of({x, indices_of(call)}))[0].shape);
    }
  }
  return x.gather(axis, call[1]);
}

/// For tuples that index the axes of `data` from `first` on, their row-major positions among those axes.
Expr flat_positions(const Expr& data, size_t first, const Expr& tuples) {
  const size_t last = tuples.axis(-1);
  Expr positions = tuples.scalar(0).broadcast(Shape(tuples.shape().begin(), tuples.shape().end() - 1));
  for (int64_t i = 0; i < tuples.dim(-1); ++i) {
    const int64_t size = data.dim(static_cast<int64_t>(first) + i);
    // Looking each index up refuses those out of range and resolves the negative ones.
    positions = times(positions, static_cast<double>(size)) + data.iota(size).gather(0, tuples.select(last, i));
  }
  return positions;
}

Results gather_nd(const Call& call) {
  const Expr data = call[0];
  const Expr tuples = indices_of(call);
  const size_t first = tuples.axis(call.integer("batch_dims", 0));
  const size_t end = first + tuples.dim(-1);
  const int64_t batches = extent(data.shape(), 0, first);
  const int64_t rows = extent(data.shape(), first, end);
  const Expr within = flat_positions(data, first, tuples);
  const Expr positions = within.reshape({batches, extent(within.shape(), first, within.rank())}) +
                         times(data.iota(batches, 2), static_cast<double>(rows));
  return data.reshape(joined({batches * rows}, data.shape(), end)).gather(0, positions.reshape(within.shape()));
}

std::optional<BinaryKind> reduction_of(const Call& call) {
  const std::string_view name = call.choice("reduction", {"none", "add", "mul", "max", "min"});
  if (name == "none") return std::nullopt;
  return name == "add"   ? BinaryKind::Add
         : name == "mul" ? BinaryKind::Mul
         : name == "max" ? BinaryKind::Max
                         : BinaryKind::Min;
}

Results scatter_elements(const Call& call) {
  return call[0].apply(ScatterElements{call.axis(0), reduction_of(call)}, indices_of(call), call[2]);
}

Results scatter_nd(const Call& call) {
  const Expr data = call[0];
  const auto end = static_cast<size_t>(call[1].dim(-1));
  const Expr positions = flat_positions(data, 0, indices_of(call));
  const Shape updates{positions->size(), extent(data.shape(), end, data.rank())};
  return data.reshape({extent(data.shape(), 0, end), updates[1]})
      .apply(ScatterElements{0, reduction_of(call)}, positions.along(0, 2).broadcast(updates), call[2].reshape(updates))
      .reshape(data.shape());
}

Results tensor_scatter(const Call& call) {
  const Expr cache = call[0];
  const Expr update = call[1];
  const size_t axis = call.axis(-2);
  Expr positions = cache.iota(update.dim(static_cast<int64_t>(axis))).along(axis, cache.rank());
  if (call.has(2)) positions = positions + call[2].along(0, cache.rank());
  if (call.choice("mode", {"linear", "circular"}) == "circular") {
    positions = binary(BinaryKind::Remainder, positions, positions.scalar(static_cast<double>(cache.shape()[axis])));
  }
  return cache.apply(ScatterElements{axis}, positions.broadcast(update.shape()), update);
}

Results one_hot(const Call& call) {
  const int64_t depth = call.integer_in(1);
  const size_t axis = to_axes({call.integer("axis", -1)}, call[0].rank() + 1).front();
  Expr indices = call[0].cast(DataType::Int64).unsqueeze(axis);
  if (call.opset() >= 11)
    indices = where(indices < indices.scalar(0), plus(indices, static_cast<double>(depth)), indices);
  const Expr values = call[2].reshape({2});
  return where(equal(indices, indices.iota(depth).along(axis, indices.rank())), values.select(0, 1),
               values.select(0, 0));
}

Results reverse_sequence(const Call& call) {
  const Expr x = call[0];
  const size_t time = x.axis(call.integer("time_axis", 0));
  const Expr steps = x.iota(x.shape()[time]).along(time, x.rank());
  const Expr lengths = call[1].along(x.axis(call.integer("batch_axis", 1)), x.rank());
  return x.apply(GatherElements{time}, where(steps < lengths, plus(lengths - steps, -1), steps).broadcast(x.shape()));
}

Results top_k(const Call& call) {
  const size_t axis = call.axis(-1);
  const Expr indices =
      call[0].apply(TopK{axis, call.has(1) ? call.integer_in(1) : call.integer("k"), call.flag("largest", true)});
  return {call[0].apply(GatherElements{axis}, indices), indices};
}

Results arg_reduce(const Call& call, bool largest) {
  const Expr x = call[0];
  const size_t axis = call.axis(0);
  const Expr found = call.flag("select_last_index")
                         ? call.constant(Integers{x.shape()[axis] - 1}) - arg_extreme(x.reverse(axis), axis, largest)
                         : arg_extreme(x, axis, largest);
  return call.flag("keepdims", true) ? found : found.squeeze(axis);
}

}  // namespace

Expr arg_extreme(const Expr& x, size_t axis, bool largest) { return x.apply(TopK{axis, 1, largest}); }

void define_indexing(Registry& registry) {
  registry["Gather"] = {gather};
  registry["GatherElements"] = {
      [](const Call& call) { return call[0].apply(GatherElements{call.axis(0)}, indices_of(call)); }};
  registry["GatherND"] = {gather_nd};
  registry["Scatter"] = registry["ScatterElements"] = {scatter_elements};
  registry["ScatterND"] = {scatter_nd};
  registry["TensorScatter"] = {tensor_scatter};
  registry["OneHot"] = {one_hot};
  registry["ReverseSequence"] = {reverse_sequence};
  registry["TopK"] = {top_k};
  registry["ArgMax"] = {[](const Call& call) { return arg_reduce(call, true); }};
  registry["ArgMin"] = {[](const Call& call) { return arg_reduce(call, false); }};
}

}  // namespace tercel::standard
