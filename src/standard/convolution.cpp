// Operators that slide a window.

#include <algorithm>

#include "base/host_device.hpp"
#include "base/numbers.hpp"
#include "ops/conv.hpp"
#include "ops/indexing.hpp"
#include "ops/pool.hpp"
#include "standard/registry.hpp"

namespace tercel::standard {
namespace {

Shape spatial(const Shape& shape) {
  require(shape.size() >= 3, "expected a batch of channels over at least one more axis, not {}", to_string(shape));
  return {shape.begin() + 2, shape.end()};
}

std::string_view auto_pad_of(const Call& call) {
  const bool blank = call.has("auto_pad") && call.get<std::string>("auto_pad").empty();
  return blank ? "NOTSET" : call.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
}

/// Shares `total` between the two ends; the odd cell goes last if `upper`.
void share_padding(WindowAxis& axis, int64_t total, bool upper) {
  const int64_t half = total >> 1;  // Rounds down for a negative total too.
  axis.pad_before = upper ? half : total - half;
  axis.pad_after = total - axis.pad_before;
}

/// The window, padded as auto_pad asks.
Window sliding_window(const Call& call, const Shape& sizes, const Shape& input) {
  Window window = window_of(call, sizes);
  check_window(window, input);
  const std::string_view mode = auto_pad_of(call);
  for (size_t i = 0; i < window.size() && mode != "NOTSET"; ++i) {
    const int64_t size = input[i + 2];
    const int64_t needed = (ceil_div(size, window[i].stride) - 1) * window[i].stride + window[i].reach() - size;
    share_padding(window[i], mode == "VALID" ? 0 : std::max<int64_t>(needed, 0), mode == "SAME_UPPER");
  }
  return window;
}

/// Makes a one-dimensional layer an image of one row, so that it uses the same kernels.
template <typename Op>
Expr apply_to_image(Op op, const Expr& x, const Expr& weights, const Expr& bias) {
  if (op.window.size() != 1) return x.apply(op, weights, bias);
  op.window.insert(op.window.begin(), WindowAxis{});
  return x.unsqueeze(2).apply(op, weights.unsqueeze(2), bias).squeeze(2);
}

Expr apply_to_image(Pool op, const Expr& x) {
  if (op.window.size() != 1) return x.apply(op);
  op.window.insert(op.window.begin(), WindowAxis{});
  if (!op.counted_padding.empty()) op.counted_padding.insert(op.counted_padding.begin(), {0, 0});
  return x.unsqueeze(2).apply(op).squeeze(2);
}

Results conv_transpose(const Call& call) {
  const Expr x = call[0];
  const Expr weights = call[1];
  ConvTranspose op{window_of(call, spatial(weights.shape())), checked_size(call.integer("group", 1), "group", 1)};
  check_window(op.window, x.shape());
  const size_t count = op.window.size();
  const Integers extra = call.integers("output_padding", Integers(count));
  const Integers sizes = call.integers("output_shape");
  require(extra.size() == count && (sizes.empty() || sizes.size() >= count),
          "the output's shape or padding has the wrong length");
  const std::string_view mode = auto_pad_of(call);
  for (size_t i = 0; i < count; ++i) {
    WindowAxis& axis = op.window[i];
    const int64_t full = (x.shape()[i + 2] - 1) * axis.stride + axis.reach() + checked_size(extra[i], "output_padding");
    if (!sizes.empty() || mode.starts_with("SAME")) {
      const int64_t size =
          sizes.empty() ? x.shape()[i + 2] * axis.stride : checked_size(sizes[sizes.size() - count + i], "a size");
      share_padding(axis, std::max<int64_t>(full - size, 0), mode == "SAME_UPPER");
      axis.pad_after = full - size - axis.pad_before;
    }
    axis.pad_after -= extra[i];
  }
  return apply_to_image(op, x, weights, call.has(2) ? call[2] : x.scalar(0).broadcast({weights.dim(1) * op.groups}));
}

/// ceil_mode becomes more padding, which never counts in an average, and only as much as a window that starts inside
/// the data or its leading padding needs.
Pool pool_of(const Call& call, PoolKind kind, bool count_padding) {
  const Shape& input = call[0].shape();
  Pool op{kind, sliding_window(call, call.get<Integers>("kernel_shape"), input)};
  for (size_t i = 0; i < op.window.size(); ++i) {
    WindowAxis& axis = op.window[i];
    if (count_padding) op.counted_padding.emplace_back(axis.pad_before, axis.pad_after);
    if (!call.flag("ceil_mode") || auto_pad_of(call) != "NOTSET") continue;
    const int64_t filled = input[i + 2] + axis.pad_before;
    int64_t last = ceil_div(std::max<int64_t>(filled + axis.pad_after - axis.reach(), 0), axis.stride);
    if (last * axis.stride >= filled) --last;
    axis.pad_after = std::max<int64_t>(last * axis.stride + axis.reach() - filled, 0);
  }
  return op;
}

Results max_pool(const Call& call) {
  const Expr x = call[0];
  const Pool op = pool_of(call, PoolKind::Max, false);
  if (!call.wants(1)) return apply_to_image(op, x);
  Expr indices = x.apply(MaxPoolIndices{op.window});
  if (call.flag("storage_order")) {
    // A table from row-major positions to those with the spatial axes reversed.
    Axes order = all_axes(x.rank());
    std::reverse(order.begin() + 2, order.end());
    Shape reversed = x.shape();
    std::reverse(reversed.begin() + 2, reversed.end());
    indices = x.iota(x->size()).reshape(reversed).transpose(order).reshape({x->size()}).gather(0, indices);
  }
  return {apply_to_image(op, x), indices};
}

Results max_unpool(const Call& call) {
  const Expr x = call[0];
  const Window window = window_of(call, call.get<Integers>("kernel_shape"));
  check_window(window, x.shape());
  Shape shape = x.shape();
  for (size_t i = 0; i < window.size(); ++i) {
    shape[i + 2] = (shape[i + 2] - 1) * window[i].stride + window[i].size - window[i].pad_before - window[i].pad_after;
  }
  require(!call.has(2) || call.integers_in(2) == shape,
          "ONNX leaves it open whether the indices refer to output_shape or to {}; pad after the MaxUnpool instead",
          to_string(shape));
  return x.scalar(0)
      .broadcast({element_count(shape)})
      .apply(ScatterElements{}, call[1].reshape({x->size()}), x.reshape({x->size()}))
      .reshape(shape);
}

Expr lp_pool(const Call& call, const std::function<Expr(const Expr&)>& sum) {
  const Expr x = call[0];
  const auto p = static_cast<double>(call.integer("p", 2));
  return binary(BinaryKind::Pow, sum(binary(BinaryKind::Pow, x.unary(UnaryKind::Abs), x.scalar(p))), x.scalar(1 / p));
}

Results windowed_lp_pool(const Call& call) {
  Pool op = pool_of(call, PoolKind::Average, false);
  for (const WindowAxis& axis : op.window) op.counted_padding.emplace_back(axis.pad_before, axis.pad_after);
  const auto taps = static_cast<double>(element_count(sizes_of(op.window)));
  return lp_pool(call, [&](const Expr& powers) { return times(apply_to_image(op, powers), taps); });
}

Expr over_image(const Expr& x, ReduceKind kind) { return x.reduce(kind, axes_from(2, x.rank())); }

/// A transposed convolution whose filters each put one tap in its place.
Results col_to_im(const Call& call) {
  const Expr x = call[0];
  ConvTranspose op{window_of(call, call.integers_in(2))};
  const int64_t taps = element_count(sizes_of(op.window));
  require(taps > 0, "the block is empty");
  Shape image = call.integers_in(1);
  image.insert(image.begin(), {x.dim(0), x.dim(1) / taps});
  element_count(image);  // Enforces the limits.
  Shape places = slide(op.window, image, taps);
  places[0] *= image[1];
  for (size_t i = 0; i < op.window.size(); ++i) {
    WindowAxis& axis = op.window[i];
    axis.pad_after = (places[i + 2] - 1) * axis.stride + axis.reach() - axis.pad_before - image[i + 2];
  }
  Shape filters = sizes_of(op.window);
  filters.insert(filters.begin(), {taps, 1});
  const Expr identity = equal(x.iota(taps, 2), x.iota(taps)).cast(x.type()).reshape(filters);
  return x.reshape(places).apply(op, identity, x.scalar(0).reshape({1})).reshape(image);
}

}  // namespace

Window window_of(const Call& call, const Shape& sizes) {
  const size_t count = sizes.size();
  const Integers strides = call.integers("strides", Integers(count, 1));
  const Integers dilations = call.integers("dilations", Integers(count, 1));
  const Integers pads = call.integers("pads", Integers(2 * count, 0));
  require(strides.size() == count && dilations.size() == count && pads.size() == 2 * count,
          "the strides, dilations or pads do not fit a window of {} axes", count);
  Window window;
  for (size_t i = 0; i < count; ++i) window.push_back({sizes[i], strides[i], dilations[i], pads[i], pads[i + count]});
  return window;
}

Expr convolve(const Call& call, const Expr& x, const Expr& weights, const std::optional<Expr>& bias) {
  const Conv op{sliding_window(call, spatial(weights.shape()), x.shape()), call.integer("group", 1)};
  return apply_to_image(op, x, weights, bias ? *bias : x.scalar(0).broadcast({weights.dim(0)}));
}

void define_convolution(Registry& registry) {
  registry["Conv"] = {[](const Call& call) { return convolve(call, call[0], call[1], call.optional(2)); }};
  registry["ConvTranspose"] = {conv_transpose};
  registry["MaxPool"] = {max_pool};
  registry["MaxUnpool"] = {max_unpool};
  registry["AveragePool"] = {[](const Call& call) {
    return apply_to_image(pool_of(call, PoolKind::Average, call.flag("count_include_pad")), call[0]);
  }};
  registry["LpPool"] = {windowed_lp_pool};
  registry["GlobalAveragePool"] = {[](const Call& call) { return over_image(call[0], ReduceKind::Mean); }};
  registry["GlobalMaxPool"] = {[](const Call& call) { return over_image(call[0], ReduceKind::Max); }};
  registry["GlobalLpPool"] = {[](const Call& call) {
    return lp_pool(call, [](const Expr& powers) { return over_image(powers, ReduceKind::Sum); });
  }};
  registry["Col2Im"] = {col_to_im};
}

}  // namespace tercel::standard
