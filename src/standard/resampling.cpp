// Operators that read an image between its pixels.

#include <algorithm>
#include <cmath>

#include "base/limits.hpp"
#include "base/numbers.hpp"
#include "ops/resize.hpp"
#include "ops/sample.hpp"
#include "standard/registry.hpp"

namespace tercel::standard {
namespace {

/// How Resize maps one axis.
struct Scaling {
  int64_t from = 0;
  int64_t to = 0;
  double scale = 1;
  double roi_start = 0;
  double roi_end = 1;

  [[nodiscard]] double source(std::string_view mode, int64_t position) const {
    const auto x = static_cast<double>(position);
    const auto in = static_cast<double>(from);
    const auto out = static_cast<double>(to);
    if (mode == "asymmetric") return x / scale;
    if (mode == "align_corners") return to > 1 ? x * (in - 1) / (out - 1) : 0;
    if (mode == "tf_crop_and_resize")
      return (roi_start + (to > 1 ? x / (out - 1) : 0.5) * (roi_end - roi_start)) * (in - 1);
    if (mode == "tf_half_pixel_for_nn") return (x + 0.5) / scale;
    if (mode == "pytorch_half_pixel" && to == 1) return 0;
    return (x + 0.5) / scale - 0.5 + (mode == "half_pixel_symmetric" ? (in - out / scale) / 2 : 0);
  }
};

/// Upsample, and Resize before opset 11, have no choice of coordinates or rounding.
bool is_legacy(const Call& call) { return call.opset() < 11; }

std::string_view coordinates_of(const Call& call) {
  if (is_legacy(call)) return "asymmetric";
  return call.choice("coordinate_transformation_mode",
                     {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric",
                      "tf_half_pixel_for_nn", "tf_crop_and_resize"});
}

std::vector<Scaling> scalings_of(const Call& call) {
  const Expr x = call[0];
  const Axes axes = call.has("axes") ? to_axes(call.integers("axes"), x.rank()) : all_axes(x.rank());
  const auto numbers = [&](size_t input) {
    return call.has(input) ? values_of<double>(call.value(input)) : std::vector<double>();
  };
  std::vector<double> scales = numbers(is_legacy(call) ? 1 : 2);
  if (call.has("scales"))
    scales.assign(call.get<std::vector<float>>("scales").begin(), call.get<std::vector<float>>("scales").end());
  const std::vector<double> sizes = numbers(3);
  const std::vector<double> roi = coordinates_of(call) == "tf_crop_and_resize" ? numbers(1) : std::vector<double>();
  require((sizes.empty() ? scales : sizes).size() == axes.size() && (roi.empty() || roi.size() == 2 * axes.size()),
          "expected a scale or a size for each of {} axes", axes.size());

  const std::string_view policy =
      sizes.empty() ? "stretch" : call.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  scales.resize(axes.size());
  for (size_t i = 0; i < sizes.size(); ++i) scales[i] = sizes[i] / static_cast<double>(x.shape()[axes[i]]);
  if (policy != "stretch")
    std::ranges::fill(scales, policy == "not_larger" ? std::ranges::min(scales) : std::ranges::max(scales));

  std::vector<Scaling> scalings;
  for (const int64_t size : x.shape()) scalings.push_back({size, size});
  for (size_t i = 0; i < axes.size(); ++i) {
    Scaling& axis = scalings[axes[i]];
    const double exact = scales[i] * static_cast<double>(axis.from);
    require(scales[i] > 0 && exact <= static_cast<double>(limits::kTensorElements), "cannot scale {} elements by {}",
            axis.from, scales[i]);
    // Frameworks multiply in single precision, where 10 * 0.7 is 7.
    const double size = sizes.empty() ? std::floor(static_cast<float>(exact)) : std::round(exact);
    require(coordinates_of(call) != "align_corners" || call.opset() < 19 || !sizes.empty() ||
                size == static_cast<float>(exact),
            "with align_corners and the fractional size {}, ONNX's text and its tests disagree; give sizes, not scales",
            exact);
    axis = {axis.from, static_cast<int64_t>(size), scales[i], roi.empty() ? 0 : roi[i],
            roi.empty() ? 1 : roi[i + axes.size()]};
  }
  return scalings;
}

Taps nearest_taps(const Call& call, const Scaling& axis) {
  const std::string_view rounding =
      is_legacy(call) ? (axis.scale < 1 ? "ceil" : "floor")
                      : call.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
  const std::string_view coordinates = coordinates_of(call);
  Taps taps{.weights = std::vector<float>(axis.to, 1)};
  for (int64_t i = 0; i < axis.to; ++i) {
    const double x = static_cast<float>(axis.source(coordinates, i));  // Ties fall as they do in single precision.
    const double nearest = rounding == "floor"               ? std::floor(x)
                           : rounding == "ceil"              ? std::ceil(x)
                           : rounding == "round_prefer_ceil" ? std::floor(x + 0.5)
                                                             : std::ceil(x - 0.5);
    taps.sources.push_back(static_cast<int32_t>(std::fmin(std::fmax(nearest, 0), static_cast<double>(axis.from - 1))));
  }
  return taps;
}

/// Antialiasing widens the kernel by the factor by which the axis shrinks.
Taps kernel_taps(const Call& call, const Scaling& axis, bool cubic) {
  const double narrowing = call.flag("antialias") ? std::min(axis.scale, 1.0) : 1;
  const auto radius = static_cast<int64_t>(std::ceil((cubic ? 2 : 1) / narrowing));
  const std::string_view coordinates = coordinates_of(call);
  const double a = call.real("cubic_coeff_a", -0.75F);
  const bool exclude_outside = call.flag("exclude_outside");
  const auto last = static_cast<double>(axis.from - 1);
  Taps taps{2 * radius};
  for (int64_t i = 0; i < axis.to; ++i) {
    const double x = axis.source(coordinates, i);
    std::vector<double> weights;
    double total = 0;
    for (int64_t tap = 1 - radius; tap <= radius; ++tap) {
      const double position = std::floor(x) + static_cast<double>(tap);
      const double distance = std::abs(position - x) * narrowing;
      const bool dropped = exclude_outside && (position < 0 || position > last);
      total += weights.emplace_back(dropped ? 0 : cubic ? cubic_weight(distance, a) : std::max(1 - distance, 0.0));
      taps.sources.push_back(static_cast<int32_t>(std::fmin(std::fmax(position, 0), last)));
    }
    for (const double weight : weights) taps.weights.push_back(static_cast<float>(weight / total));
  }
  return taps;
}

/// Any axes of any tensor, through the primitive's rows and columns.
Expr resample(const Expr& x, const std::map<size_t, Taps>& taps) {
  const auto image = [&](const Expr& y, size_t rows, size_t columns) {
    const auto of = [&](size_t axis) { return taps.contains(axis) ? taps.at(axis) : Taps::repeating(x.shape()[axis]); };
    return y.apply(Resize{of(rows), of(columns)});
  };
  if (taps.empty()) return x;
  if (x.rank() == 4 && taps.begin()->first >= 2) return image(x, 2, 3);
  if (x.rank() == 4 && !taps.contains(0) && !taps.contains(3)) return image(x.move_axis(3, 1), 1, 2).move_axis(1, 3);
  Expr y = x;
  for (const auto& [axis, table] : taps) {
    Shape shape = y.shape();
    const Expr lines =
        y.reshape({extent(shape, 0, axis), shape[axis], 1, extent(shape, axis + 1, x.rank())}).move_axis(3, 1);
    shape[axis] = table.output_size();
    y = lines.apply(Resize{table, Taps::repeating(1)}).move_axis(1, 3).reshape(shape);
  }
  return y;
}

Results resize(const Call& call) {
  const std::string_view mode = call.choice("mode", {"nearest", "linear", "bilinear", "cubic"});
  const std::string_view coordinates = coordinates_of(call);
  const std::vector<Scaling> scalings = scalings_of(call);
  Shape shape;
  for (const Scaling& axis : scalings) shape.push_back(axis.to);
  if (element_count(shape) == 0) return call.constant(Tensor(call[0].type(), shape));

  std::map<size_t, Taps> taps;
  for (size_t axis = 0; axis < scalings.size(); ++axis) {
    const Scaling& scaling = scalings[axis];
    if (scaling.scale == 1 && scaling.roi_start == 0 && scaling.roi_end == 1) continue;
    taps[axis] = mode == "nearest" ? nearest_taps(call, scaling) : kernel_taps(call, scaling, mode == "cubic");
  }
  const DataType type = call[0].type();
  Expr y = resample(call[0].cast(is_float(type)      ? type
                                 : size_of(type) > 2 ? DataType::Float64
                                                     : DataType::Float32),
                    taps);
  for (size_t axis = 0; axis < scalings.size() && coordinates == "tf_crop_and_resize"; ++axis) {
    std::vector<uint8_t> outside;
    for (int64_t i = 0; i < shape[axis]; ++i) {
      const auto x = static_cast<float>(scalings[axis].source(coordinates, i));
      outside.push_back(x < 0 || x > static_cast<float>(scalings[axis].from - 1) ? 1 : 0);
    }
    const Expr mask = call.constant(make_tensor({shape[axis]}, outside, DataType::Bool)).along(axis, shape.size());
    y = where(mask, y.scalar(call.real("extrapolation_value", 0)), y);
  }
  return y.cast(type);
}

Results grid_sample(const Call& call) {
  const std::string_view mode = call.choice("mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"});
  const std::string_view padding = call.choice("padding_mode", {"zeros", "border", "reflection"});
  const GridSample op{mode == "nearest"         ? Interpolation::Nearest
                      : mode.ends_with("cubic") ? Interpolation::Cubic
                                                : Interpolation::Linear,
                      padding == "zeros"    ? Outside::Zeros
                      : padding == "border" ? Outside::Border
                                            : Outside::Reflection,
                      call.flag("align_corners")};
  return call[0].apply(op, call[1].cast(call[0].type()));
}

/// Pixel positions along an axis of `size`, as GridSample's coordinates without aligned corners.
Expr to_grid(const Expr& pixels, int64_t size) {
  const auto length = static_cast<double>(size);
  return plus(times(pixels, 2 / length), 1 / length - 1);
}

Results affine_grid(const Call& call) {
  const Expr theta = call[0];
  const Shape size = call.integers_in(1);
  require(size.size() >= 3, "the size needs a batch, channels and at least one more axis");
  Shape shape(size.begin() + 2, size.end());
  const size_t count = shape.size();
  const int64_t points = element_count(shape);
  std::vector<Expr> columns;
  for (size_t axis = count; axis-- > 0;) {
    const Expr pixels = theta.iota(shape[axis]).cast(theta.type());
    const Expr positions =
        !call.flag("align_corners")
            ? to_grid(pixels, shape[axis])
            : plus(times(pixels, 2 / static_cast<double>(std::max<int64_t>(shape[axis] - 1, 1))), -1);
    columns.push_back(positions.along(axis, count).broadcast(shape).reshape({points, 1}));
  }
  shape.insert(shape.begin(), size[0]);
  shape.push_back(static_cast<int64_t>(count));
  return matmul(concat(columns, 1).pad(1, 0, 1, 1), theta.transpose({0, 2, 1})).reshape(shape);
}

/// Samples what each tap reads with GridSample, and then multiplies by the weights.
Results deform_conv(const Call& call) {
  const Expr x = call[0];
  const Expr weights = call[1];
  require(x.rank() == 4, "only images can be deformed");
  const Window window = window_of(call, {weights.dim(2), weights.dim(3)});
  const Shape shape = slide(window, x.shape(), weights.dim(0));
  const int64_t groups = checked_size(call.integer("group", 1), "group", 1);
  const int64_t fields = checked_size(call.integer("offset_group", 1), "offset_group", 1);
  const int64_t taps = window[0].size * window[1].size;
  const int64_t places = extent(shape, 2, 4);
  const int64_t batch = shape[0] * fields;

  const Expr offsets = call[2].reshape({batch, window[0].size, window[1].size, 2, shape[2], shape[3]});
  const auto coordinate = [&](size_t i) {
    const Expr tap = times(x.iota(window[i].size).along(i, 4), static_cast<double>(window[i].dilation));
    const Expr place = times(x.iota(shape[i + 2]).along(i + 2, 4), static_cast<double>(window[i].stride));
    const Expr regular = plus(tap + place, static_cast<double>(-window[i].pad_before)).cast(x.type());
    return to_grid(offsets.select(3, static_cast<int64_t>(i)) + regular, x.shape()[i + 2])
        .reshape({batch, taps, places, 1});
  };
  Expr columns = x.reshape({batch, x.dim(1) / fields, x.dim(2), x.dim(3)})
                     .apply(GridSample{}, concat({coordinate(1), coordinate(0)}, 3));
  if (call.has(4)) columns = columns * call[4].reshape({batch, 1, taps, places});
  const int64_t depth = weights.dim(1) * taps;
  const Expr y =
      matmul(weights.reshape({groups, shape[1] / groups, depth}), columns.reshape({shape[0], groups, depth, places}))
          .reshape(shape);
  return call.has(3) ? y + call[3].along(1, 4) : y;
}

}  // namespace

void define_resampling(Registry& registry) {
  registry["Resize"] = registry["Upsample"] = {resize};
  registry["GridSample"] = {grid_sample};
  registry["AffineGrid"] = {affine_grid};
  registry["DeformConv"] = {deform_conv};
}

}  // namespace tercel::standard
