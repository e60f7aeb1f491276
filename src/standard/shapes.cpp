// Operators that make tensors or rearrange them.

#include <algorithm>
#include <cmath>

#include "base/host_device.hpp"
#include "base/limits.hpp"
#include "base/numbers.hpp"
#include "ops/elementwise.hpp"
#include "ops/movement.hpp"
#include "standard/registry.hpp"

namespace tercel::standard {
namespace {

Results constant(const Call& call) {
  if (call.has("value_int")) return call.constant(Integers{call.integer("value_int")}).reshape({});
  if (call.has("value_ints")) return call.constant(call.integers("value_ints"));
  if (call.has("value_float")) return call.constant(make_tensor({}, std::vector{call.get<float>("value_float")}));
  if (call.has("value_floats")) {
    const auto& numbers = call.get<std::vector<float>>("value_floats");
    return call.constant(make_tensor({std::ssize(numbers)}, numbers));
  }
  require(!call.has("value_string") && !call.has("value_strings"), "strings are not supported");
  return call.constant(call.get<Tensor>(call.has("sparse_value") ? "sparse_value" : "value"));
}

Results constant_of_shape(const Call& call) {
  const Tensor fill = call.has("value") ? call.get<Tensor>("value") : Tensor(DataType::Float32, {});
  return call.constant(fill.reshaped({})).broadcast(call.integers_in(0));
}

Results range(const Call& call) {
  const double steps = std::ceil((call.real_in(1) - call.real_in(0)) / call.real_in(2));
  require(steps <= static_cast<double>(limits::kTensorElements), "the range has {} elements", steps);
  const Expr counts = call[0].iota(static_cast<int64_t>(std::max(steps, 0.0))).cast(call[0].type());
  return call[0].reshape({}) + counts * call[2].reshape({});
}

/// For each element of a matrix, its column less its row.
Expr diagonals(const Expr& x) { return x.iota(x.dim(-1)) - x.iota(x.dim(-2), 2); }

Results eye_like(const Call& call) {
  return equal(diagonals(call[0]), call.constant(Integers{call.integer("k", 0)}))
      .cast(call.type("dtype", call[0].type()));
}

Results triangle(const Call& call) {
  const Expr limit = call.has(1) ? call[1].reshape({}) : call.constant(Integers{0});
  return where(call.flag("upper", true) ? limit <= diagonals(call[0]) : diagonals(call[0]) <= limit, call[0],
               call[0].scalar(0));
}

/// A position that may count from the end, brought within [low, high].
int64_t clamp_position(int64_t position, int64_t size, int64_t low, int64_t high) {
  return std::max(low, std::min(position < 0 ? position + size : position, high));
}

Results shape_of(const Call& call) {
  const Shape& shape = call[0].shape();
  const int64_t rank = std::ssize(shape);
  const int64_t start = clamp_position(call.integer("start", 0), rank, 0, rank);
  return call.constant(
      Shape(shape.begin() + start, shape.begin() + clamp_position(call.integer("end", rank), rank, start, rank)));
}

Results reshape(const Call& call) {
  const Expr x = call[0];
  Shape shape = call.integers_in(1, "shape");
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 0 && !call.flag("allowzero")) shape[axis] = x.dim(static_cast<int64_t>(axis));
  }
  if (const auto open = std::ranges::find(shape, -1); open != shape.end()) {
    *open = 1;
    *open = x->size() / std::max<int64_t>(element_count(shape), 1);
  }
  return x.reshape(shape);
}

Results flatten(const Call& call) {
  const Expr x = call[0];
  const size_t axis = call.integer("axis", 1) == std::ssize(x.shape()) ? x.rank() : call.axis(1);
  return x.reshape({extent(x.shape(), 0, axis), extent(x.shape(), axis, x.rank())});
}

Results squeeze(const Call& call) {
  const Expr x = call[0];
  const Axes axes = to_axes(call.integers_in(1, "axes"), x.rank());
  Shape shape;
  for (size_t axis = 0; axis < x.rank(); ++axis) {
    if (axes.empty() ? x.shape()[axis] != 1 : std::ranges::count(axes, axis) == 0) shape.push_back(x.shape()[axis]);
  }
  return x.reshape(shape);
}

Results unsqueeze(const Call& call) {
  const Integers given = call.integers_in(1, "axes");
  Axes axes = to_axes(given, call[0].rank() + given.size());
  std::ranges::sort(axes);
  Shape shape = call[0].shape();
  for (const size_t axis : axes) shape.insert(shape.begin() + axis, 1);
  return call[0].reshape(shape);
}

Results transpose(const Call& call) {
  Axes reversed = all_axes(call[0].rank());
  std::ranges::reverse(reversed);
  return call[0].transpose(call.has("perm") ? to_axes(call.integers("perm"), call[0].rank()) : reversed);
}

Results expand(const Call& call) {
  Shape shape = call.integers_in(1);
  const Expr x = call[0].with_rank(std::max(shape.size(), call[0].rank()));
  shape.insert(shape.begin(), x.rank() - shape.size(), 1);
  return x.broadcast(broadcast_shape({{x.type(), x.shape()}, {x.type(), shape}}));
}

Results tile(const Call& call) {
  Expr x = call[0];
  const Integers repeats = call.integers_in(1);
  require(repeats.size() == x.rank(), "{} repeats do not fit {} dimensions", repeats.size(), x.rank());
  for (size_t axis = 0; axis < x.rank(); ++axis) {
    Shape copies = x.shape();
    Shape joined = x.shape();
    copies.insert(copies.begin() + axis, checked_size(repeats[axis], "a repeat"));
    joined[axis] *= repeats[axis];
    if (repeats[axis] != 1) x = x.unsqueeze(axis).broadcast(copies).reshape(joined);
  }
  return x;
}

/// The axes that a node names, or else the first `count`.
Axes axes_or_leading(const Integers& axes, size_t count, size_t rank) {
  require(axes.empty() ? count <= rank : axes.size() == count, "the lists of axes and of their bounds do not match");
  return axes.empty() ? all_axes(count) : to_axes(axes, rank);
}

Results slice(const Call& call) {
  Expr x = call[0];
  const Integers starts = call.integers_in(1, "starts");
  const Integers ends = call.integers_in(2, "ends");
  const Integers steps = call.has(4) ? call.integers_in(4) : Integers(starts.size(), 1);
  require(ends.size() == starts.size() && steps.size() == starts.size(), "starts, ends and steps differ in length");
  const Axes axes = axes_or_leading(call.integers_in(3, "axes"), starts.size(), x.rank());
  for (size_t i = 0; i < axes.size(); ++i) {
    require(steps[i] != 0, "a step is zero");
    const int64_t size = x.shape()[axes[i]];
    if (size == 0) continue;
    const int64_t step = std::clamp(steps[i], -size, size);
    const int64_t last = step > 0 ? size : size - 1;
    const int64_t start = clamp_position(starts[i], size, 0, last);
    const int64_t end = clamp_position(ends[i], size, step > 0 ? 0 : -1, last);
    x = x.slice(axes[i], start, ceil_div(std::max<int64_t>(step > 0 ? end - start : start - end, 0), std::abs(step)),
                step);
  }
  return x;
}

Results split(const Call& call) {
  const Expr x = call[0];
  const size_t axis = call.axis(0);
  const int64_t size = x.shape()[axis];
  Integers sizes = call.integers_in(1, "split");
  if (sizes.empty()) {
    const int64_t count = std::ssize(call.node().outputs);
    for (int64_t i = 0; i < count; ++i)
      sizes.push_back(std::clamp<int64_t>(size - i * ceil_div(size, count), 0, ceil_div(size, count)));
  }
  Results parts;
  int64_t start = 0;
  for (const int64_t part : sizes) {
    parts.push_back(x.slice(axis, start, part));
    start += part;
  }
  require(start == size, "the parts add up to {}, not {}", start, size);
  return parts;
}

Results pad(const Call& call) {
  Expr x = call[0];
  const Integers widths = call.integers_in(1, "pads");
  const Axes axes = axes_or_leading(call.has(3) ? call.integers_in(3) : Integers(),
                                    call.has(3) ? widths.size() / 2 : x.rank(), x.rank());
  require(widths.size() == 2 * axes.size(), "{} pads do not fit {} axes", widths.size(), axes.size());
  const std::string_view mode = call.choice("mode", {"constant", "reflect", "edge", "wrap"});
  Pad op{Shape(x.rank()), Shape(x.rank()),
         mode == "constant"  ? PadMode::Constant
         : mode == "reflect" ? PadMode::Reflect
         : mode == "edge"    ? PadMode::Edge
                             : PadMode::Wrap};
  for (size_t i = 0; i < axes.size(); ++i) {
    // A negative width crops.
    const int64_t before = checked_size(widths[i], "a pad", -limits::kTensorElements);
    const int64_t after = checked_size(widths[i + axes.size()], "a pad", -limits::kTensorElements);
    op.before[axes[i]] = std::max<int64_t>(before, 0);
    op.after[axes[i]] = std::max<int64_t>(after, 0);
    const int64_t start = op.before[axes[i]] - before;
    x = x.slice(axes[i], start, x.shape()[axes[i]] - start - (op.after[axes[i]] - after));
  }
  if (op.before == Shape(x.rank()) && op.after == op.before) return x;
  return x.apply(op, call.has(2) && call[2]->size() > 0 ? call[2] : x.scalar(call.real("value", 0)));
}

Results centre_crop_pad(const Call& call) {
  Expr x = call[0];
  const Integers sizes = call.integers_in(1);
  const Axes axes = axes_or_leading(call.integers("axes"), sizes.size(), x.rank());
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t growth = checked_size(sizes[i], "a size") - x.shape()[axes[i]];
    x = growth < 0 ? x.slice(axes[i], -growth / 2, sizes[i]) : x.pad(axes[i], growth / 2, growth - growth / 2);
  }
  return x;
}

Results space_to_depth(const Call& call) {
  const Expr y = call[0].apply(SpaceToDepth{call.integer("blocksize")});
  if (call.choice("mode", {"DCR", "CRD"}) == "DCR") return y;
  const int64_t channels = call[0].dim(1);
  return y.reshape({y.dim(0), y.dim(1) / std::max<int64_t>(channels, 1), channels, y.dim(2), y.dim(3)})
      .move_axis(2, 1)
      .reshape(y.shape());
}

Results depth_to_space(const Call& call) {
  const Expr x = call[0];
  const int64_t block = checked_size(call.integer("blocksize"), "blocksize", 1);
  const int64_t channels = x.dim(1) / (block * block);
  const Expr blocks =
      call.choice("mode", {"DCR", "CRD"}) == "DCR"
          ? x.reshape({x.dim(0), block, block, channels, x.dim(2), x.dim(3)}).transpose({0, 3, 4, 1, 5, 2})
          : x.reshape({x.dim(0), channels, block, block, x.dim(2), x.dim(3)}).transpose({0, 1, 4, 2, 5, 3});
  return blocks.reshape({x.dim(0), channels, x.dim(2) * block, x.dim(3) * block});
}

}  // namespace

void define_shapes(Registry& registry) {
  registry["Constant"] = {constant};
  registry["ConstantOfShape"] = {constant_of_shape};
  registry["Range"] = {range};
  registry["EyeLike"] = {eye_like};
  registry["Trilu"] = {triangle};
  registry["Shape"] = {shape_of};
  registry["Size"] = {[](const Call& call) { return call.constant(Integers{call[0]->size()}).reshape({}); }};
  registry["Reshape"] = {reshape};
  registry["Flatten"] = {flatten};
  registry["Squeeze"] = {squeeze};
  registry["Unsqueeze"] = {unsqueeze};
  registry["Transpose"] = {transpose};
  registry["Expand"] = {expand};
  registry["Tile"] = {tile};
  registry["Slice"] = {slice};
  registry["Split"] = {split};
  registry["Concat"] = {[](const Call& call) { return concat(call.all(), call[0].axis(call.integer("axis"))); }};
  registry["Pad"] = {pad};
  registry["CenterCropPad"] = {centre_crop_pad};
  registry["DepthToSpace"] = {depth_to_space};
  registry["SpaceToDepth"] = {space_to_depth};
}

}  // namespace tercel::standard
