// The layers without weights, and the table of all layers.

#include <algorithm>
#include <array>

#include "base/fail.hpp"
#include "base/numbers.hpp"
#include "formats/darknet/network.hpp"

namespace tercel::darknet {
namespace {

using Integers = ModelBuilder::Integers;

Image add_pool(Network& network, const Section& section, const std::string& type) {
  section.refuse({"maxpool_depth", "antialiasing", "maxpool_zero_nonmax"});
  const Image& x = network.previous();
  const int64_t stride = section.positive("stride");
  const Integers strides{section.positive("stride_y", stride), section.positive("stride_x", stride)};
  const int64_t size = section.positive("size", stride);
  const int64_t padding = section.integer("padding", size - 1);  // Of both sides together.
  const int64_t before = padding / 2;
  const int64_t after = padding - before;
  require(padding >= 0 && after < size, "padding={} leaves windows of {} outside the image", padding, size);
  require(std::min(x.height, x.width) + padding >= size, "a window of {} does not fit its {} input", size,
          to_string(x.shape()));
  return {network.builder.add(type, {x.value},
                              {{"kernel_shape", Integers{size, size}},
                               {"strides", strides},
                               {"pads", Integers{before, before, after, after}}}),
          x.channels, (x.height + padding - size) / strides[0] + 1, (x.width + padding - size) / strides[1] + 1};
}

Image add_max_pool(Network& network, const Section& section) { return add_pool(network, section, "MaxPool"); }

Image add_local_mean(Network& network, const Section& section) { return add_pool(network, section, "AveragePool"); }

Image add_global_mean(Network& network, const Section& /*section*/) {
  const Image& x = network.previous();
  return {network.builder.add("GlobalAveragePool", {x.value}), x.channels, 1, 1};
}

Image add_route(Network& network, const Section& section) {
  const int64_t groups = section.positive("groups");
  const int64_t group = section.integer("group_id", 0);
  require(group >= 0 && group < groups, "group_id={} is not one of {} groups", group, groups);
  const Integers references = section.integers("layers");
  require(!references.empty(), "layers is missing");

  const Image& first = network.layer(references.front());
  std::vector<std::string> parts;
  int64_t channels = 0;
  for (const int64_t reference : references) {
    const Image& source = network.layer(reference);
    require(source.height == first.height && source.width == first.width,
            "cannot join {} and {}; the width and height in [net] must be multiples of the network's stride",
            to_string(first.shape()), to_string(source.shape()));
    require(source.channels % groups == 0, "{} groups do not divide {} channels", groups, source.channels);
    const int64_t share = source.channels / groups;
    parts.push_back(groups == 1 ? source.value
                                : network.builder.slice(source.value, 1, group * share, (group + 1) * share));
    channels += share;
  }
  return {network.builder.concat(parts, 1), channels, first.height, first.width};
}

Image add_upsample(Network& network, const Section& section) {
  ModelBuilder& builder = network.builder;
  const Image& x = network.previous();
  const int64_t stride = section.integer("stride", 2);
  const auto factor = static_cast<float>(stride);
  const auto scale = static_cast<float>(section.number("scale", 1));
  require(stride != 0 && -stride <= std::min(x.height, x.width), "stride={} does not fit its {} input", stride,
          to_string(x.shape()));
  if (stride < 0) {  // Sums blocks.
    const Integers block{-stride, -stride};
    const std::string mean = builder.add("AveragePool", {x.value}, {{"kernel_shape", block}, {"strides", block}});
    return {builder.affine(mean, scale * factor * factor), x.channels, x.height / -stride, x.width / -stride};
  }
  const std::string y =
      builder.add("Resize", {x.value, "", builder.constant(make_tensor<float>({4}, {1, 1, factor, factor}), "scales")},
                  {{"mode", "nearest"}, {"coordinate_transformation_mode", "asymmetric"}, {"nearest_mode", "floor"}});
  return {builder.affine(y, scale), x.channels, x.height * stride, x.width * stride};
}

/// [scale_channels] and [sam]: the layer `from` times the previous one, which may be a single pixel or plane.
Image add_product(Network& network, const Section& section) {
  require(section.options.contains("from"), "from is missing");
  const Image& factors = network.previous();
  const Image& x = network.layer(section.integer("from", 0));
  Shape expected = x.shape();
  if (section.type != "sam")
    expected = section.flag("scale_wh") ? Shape{1, x.height, x.width} : Shape{x.channels, 1, 1};
  require(factors.shape() == expected, "the previous layer is {}, but must be {}", to_string(factors.shape()),
          to_string(expected));
  return x.with(activate(network.builder, network.builder.add("Mul", {x.value, factors.value}), section, "linear"));
}

/// [reorg3d] is space to depth. YOLOv2's [reorg] has the same sizes, but shuffles the buffer as if it were another
/// shape.
Image add_reorg(Network& network, const Section& section) {
  section.refuse({"reverse"});
  ModelBuilder& builder = network.builder;
  const Image& x = network.previous();
  const int64_t stride = section.positive("stride");
  require(x.height % stride == 0 && x.width % stride == 0, "stride={} does not divide its {} input", stride,
          to_string(x.shape()));
  const int64_t area = stride * stride;
  const Image result{"", x.channels * area, x.height / stride, x.width / stride};
  if (section.type == "reorg3d") return result.with(builder.add("SpaceToDepth", {x.value}, {{"blocksize", stride}}));

  require(x.channels % area == 0, "the square of stride={} does not divide {} channels", stride, x.channels);
  const std::string shape = builder.add("Shape", {x.value});
  const std::string step = builder.integers({stride});
  const std::string blocks = builder.concat({builder.integers({0, x.channels / area}), builder.slice(shape, 0, 2, 3),
                                             step, builder.slice(shape, 0, 3, 4), step},
                                            0);
  const std::string shuffled = builder.transpose(builder.add("Reshape", {x.value, blocks}), {0, 3, 5, 1, 2, 4});
  const std::string deeper = builder.add("Mul", {shape, builder.integers({1, area, 1, 1})});
  const std::string smaller = builder.add("Div", {deeper, builder.integers({1, 1, stride, stride})});
  return result.with(builder.add("Reshape", {shuffled, smaller}));
}

Image add_softmax(Network& network, const Section& section) {
  section.refuse({"tree", "spatial"});
  ModelBuilder& builder = network.builder;
  const Image& x = network.previous();
  const int64_t groups = section.positive("groups");
  const double temperature = section.number("temperature", 1);
  require(element_count(x.shape()) % groups == 0, "{} groups do not divide {}", groups, to_string(x.shape()));
  require(temperature > 0, "temperature must be above 0");
  const std::string rows =
      builder.reshape(builder.affine(x.value, static_cast<float>(1 / temperature)), {0, groups, -1});
  return x.with(builder.add("Reshape", {builder.add("Softmax", {rows}), builder.add("Shape", {x.value})}));
}

/// Takes the centre, and maps 0..1 to -1..1.
Image add_crop(Network& network, const Section& section) {
  ModelBuilder& builder = network.builder;
  const Image& x = network.previous();
  const int64_t height = section.positive("crop_height");
  const int64_t width = section.positive("crop_width");
  require(height <= x.height && width <= x.width, "the crop is larger than its {} input", to_string(x.shape()));
  const std::string size = builder.integers({height, width});
  const std::string margin = builder.add("Sub", {builder.slice(builder.add("Shape", {x.value}), 0, 2, 4), size});
  const std::string start = builder.add("Div", {margin, builder.integers({2})});
  const std::string y =
      builder.add("Slice", {x.value, start, builder.add("Add", {start, size}), builder.integers({2, 3})});
  return {section.flag("noadjust") ? y : builder.affine(y, 2, -1), x.channels, height, width};
}

Image add_activation(Network& network, const Section& section) {
  const Image& x = network.previous();
  return x.with(activate(network.builder, x.value, section, "linear"));
}

Image pass_on(Network& network, const Section& /*section*/) { return network.previous(); }

struct LayerKind {
  std::string_view type;
  Image (*add)(Network&, const Section&);
};

constexpr auto kLayerKinds = std::to_array<LayerKind>({
    {"convolutional", add_convolution},
    {"conv", add_convolution},
    {"connected", add_connected},
    {"conn", add_connected},
    {"batchnorm", add_batch_norm},
    {"shortcut", add_shortcut},
    {"maxpool", add_max_pool},
    {"max", add_max_pool},
    {"local_avgpool", add_local_mean},
    {"local_avg", add_local_mean},
    {"avgpool", add_global_mean},
    {"avg", add_global_mean},
    {"route", add_route},
    {"upsample", add_upsample},
    {"scale_channels", add_product},
    {"sam", add_product},
    {"reorg", add_reorg},
    {"reorg3d", add_reorg},
    {"softmax", add_softmax},
    {"soft", add_softmax},
    {"crop", add_crop},
    {"activation", add_activation},
    {"dropout", pass_on},
    {"cost", pass_on},
    {"empty", pass_on},
    {"silence", pass_on},
});

}  // namespace

size_t Network::index_of(int64_t reference) const {
  const int64_t index = reference < 0 ? std::ssize(layers) + reference : reference;
  require(index >= 0 && index < std::ssize(layers), "layer {} is not one of the {} before this one", reference,
          layers.size());
  return static_cast<size_t>(index);
}

const Image& Network::layer(int64_t reference) const {
  const Image& image = layers[index_of(reference)];
  require(!image.value.empty(), "layer {} is a head, whose result no layer can read", index_of(reference));
  return image;
}

Image add_layer(Network& network, const Section& section) {
  const auto* kind = std::ranges::find(kLayerKinds, section.type, &LayerKind::type);
  require(kind != kLayerKinds.end(), "this kind of layer is not supported");
  return kind->add(network, section);
}

}  // namespace tercel::darknet
