#include <limits>

#include "base/fail.hpp"
#include "base/numbers.hpp"
#include "formats/keras/translator.hpp"

namespace tercel::keras {
namespace {

/// The cells before and after each spatial axis, from one number, one for each axis, or a pair for each.
std::vector<std::pair<int64_t, int64_t>> borders_of(const Layer& layer, std::string_view key) {
  const Integers given = layer.integers(key);
  const size_t count = layer.dimensions;
  require(given.size() == 1 || given.size() == count || given.size() == 2 * count, "{} has {} numbers", key,
          given.size());
  std::vector<std::pair<int64_t, int64_t>> borders;
  for (size_t axis = 0; axis < count; ++axis) {
    const size_t first = axis * given.size() / count;
    borders.emplace_back(given[first], given[given.size() == 2 * count ? first + 1 : first]);
  }
  return borders;
}

ModelBuilder::Attributes interpolation(const Translator& to, const std::string& method) {
  if (method == "nearest") return {{"mode", "nearest"}, {"nearest_mode", "round_prefer_ceil"}};
  require(method == "bilinear", "the interpolation '{}' is not supported", method);
  return {{"mode", "linear"},
          {"coordinate_transformation_mode", to.dialect.corner_anchored_resize ? "asymmetric" : "half_pixel"}};
}

}  // namespace

Value pooling(Translator& to, const Layer& layer, const Value& input) {
  const Value x = to.planar(layer, input);
  const Integers window = layer.sizes("pool_size", 0);
  ModelBuilder::Attributes attributes{{"kernel_shape", window},
                                      {"strides", layer.numbers.contains("strides") ? layer.sizes("strides") : window}};
  if (layer.text("padding", "valid") == "same" && element_count(window) > 1) attributes["auto_pad"] = "SAME_UPPER";
  return x.with(to.builder.add(layer.type == "MaxPooling" ? "MaxPool" : "AveragePool", {x.name}, attributes));
}

Value global_pooling(Translator& to, const Layer& layer, const Value& input) {
  const Value x = to.planar(layer, input);
  const std::string y =
      to.builder.add(layer.type == "GlobalMaxPooling" ? "GlobalMaxPool" : "GlobalAveragePool", {x.name});
  return layer.flag("keepdims") ? x.with(y) : Value{to.builder.add("Flatten", {y}), 2};
}

Value up_sampling(Translator& to, const Layer& layer, const Value& input) {
  const Value x = to.planar(layer, input);
  Integers factors = layer.sizes("size", 0);
  factors.insert(factors.begin(), {1, 1});
  const std::string method = layer.text("interpolation", "nearest");
  ModelBuilder::Attributes attributes = interpolation(to, method);
  // For whole factors this is the same, and every runtime knows it.
  if (method == "nearest") attributes = {{"coordinate_transformation_mode", "asymmetric"}, {"nearest_mode", "floor"}};
  const std::string scales =
      to.builder.constant(make_tensor({std::ssize(factors)}, factors, DataType::Float32), "scales");
  return x.with(to.builder.add("Resize", {x.name, "", scales}, attributes));
}

Value resizing(Translator& to, const Layer& layer, const Value& input) {
  for (const char* option : {"crop_to_aspect_ratio", "pad_to_aspect_ratio", "antialias"}) {
    require(!layer.flag(option), "the option {} is not supported", option);
  }
  const Integers height = layer.integers("height");
  const Integers width = layer.integers("width");
  require(input.rank == 4 && height.size() == 1 && width.size() == 1, "it needs images, a height and a width");
  const Value x = layer.channels_first() ? to.plain(input) : to.moved(input);
  ModelBuilder& builder = to.builder;
  const std::string sizes = builder.concat(
      {builder.slice(builder.add("Shape", {x.name}), 0, 0, 2), builder.integers({height[0], width[0]})}, 0);
  return x.with(
      builder.add("Resize", {x.name, "", "", sizes}, interpolation(to, layer.text("interpolation", "bilinear"))));
}

Value zero_padding(Translator& to, const Layer& layer, const Value& input) {
  const Value x = to.planar(layer, input);
  Integers pads(2 * x.rank);
  size_t axis = 2;
  for (const auto& [before, after] : borders_of(layer, "padding")) {
    pads[axis] = before;
    pads[x.rank + axis++] = after;
  }
  return x.with(to.builder.pad(x.name, pads));
}

Value cropping(Translator& to, const Layer& layer, const Value& input) {
  Value x = to.planar(layer, input);
  int64_t axis = 2;
  for (const auto& [before, after] : borders_of(layer, "cropping")) {
    const int64_t end = after == 0 ? std::numeric_limits<int64_t>::max() : -after;
    if (before != 0 || after != 0) x.name = to.builder.slice(x.name, axis, before, end);
    ++axis;
  }
  return x;
}

}  // namespace tercel::keras
