#include "train/flow/networks.hpp"

#include <fmt/core.h>

#include <span>

#include "base/numbers.hpp"
#include "train/networks.hpp"

namespace tercel::train {
namespace {

struct Features {
  std::string name;
  int64_t channels = 0;
};

/// Spells the parts of a flow network in standard operators, for frames of any size.
class FlowBuilder : public LayerBuilder {
 public:
  FlowBuilder(Model& model, int64_t multiple, uint64_t seed) : LayerBuilder(model.body, seed), model_(model) {
    model.metadata = {{"tercel.task", "flow"}, {"tercel.multiple", std::to_string(multiple)}};
  }

  /// Starts a stage that has the weights of the others of this name.
  void begin(const std::string& stage, const std::string& instance = "") {
    begin_layer(stage + instance);
    share(stage);
  }

  Features frame(const std::string& name) { return {affine(input(image(name, 3)), 1, -0.5F), 3}; }
  void finish(const std::string& flow) { output(flow, image("flow", 2)); }
  void note_level(const std::string& flow, float to_pixels) {
    model_.metadata["tercel.flow-levels"] += fmt::format("{} {} ", flow, to_pixels);
  }

  Features linear(const Features& x, int64_t outputs, float gain = 1, int64_t stride = 1, int64_t dilation = 1) {
    return {conv(x.name, x.channels, outputs, {3, stride, dilation, dilation, dilation}, gain), outputs};
  }
  Features leaky(const Features& x) { return {add("LeakyRelu", {x.name}, {{"alpha", 0.1F}}), x.channels}; }
  Features layer(const Features& x, int64_t outputs, int64_t stride = 1, int64_t dilation = 1) {
    return leaky(linear(x, outputs, x.channels == 3 ? 3 : 1, stride, dilation));
  }

  Features joined(const std::vector<Features>& parts) {
    Features whole;
    std::vector<std::string> names;
    for (const Features& part : parts) {
      names.push_back(part.name);
      whole.channels += part.channels;
    }
    whole.name = concat(names, 1);
    return whole;
  }

  std::string enlarged(const std::string& x, float factor) {
    return add("Resize", {x, "", constant(make_tensor({4}, std::vector{1.0F, 1.0F, factor, factor}))},
               {{"mode", "linear"}});
  }

  /// Each pixel's channels get the mean zero and the deviation one, so a cost is a correlation, whatever the contrast.
  Features normalised(const Features& x) {
    const std::string ones = add("Expand", {scalar(1), integers({x.channels})});
    return {transpose(add("LayerNormalization", {transpose(x.name, {0, 2, 3, 1}), ones}, {{"epsilon", 1e-3F}}),
                      {0, 3, 1, 2}),
            x.channels};
  }

  std::string warped(const std::string& x, const std::string& flow, const std::string& outside) {
    const std::string shape = add("Cast", {add("Shape", {x})}, {{"to", to_onnx_type(DataType::Float32)}});
    const auto centres = [&](int64_t axis, const Integers& line) {
      const std::string size = add("Gather", {shape, constant(make_tensor({}, Integers{axis}))});
      const std::string along = reshape(add("Range", {scalar(0.5F), size, scalar(1)}), line);
      return add("Expand", {along, slice(add("Shape", {x}), 0, 2, 4)});
    };
    const std::string pixels = concat({centres(3, {1, 1, 1, -1}), centres(2, {1, 1, -1, 1})}, 1);
    const std::string sizes = reshape(add("Gather", {shape, integers({3, 2})}), {1, 2, 1, 1});
    const std::string grid = affine(add("Div", {add("Add", {flow, pixels}), affine(sizes, 0.5F)}), 1, -1);
    return add("GridSample", {x, transpose(grid, {0, 2, 3, 1})}, {{"padding_mode", outside}});
  }

  Features costs(const std::string& first, const std::string& second, int64_t radius) {
    const std::string padded = pad(second, {0, 0, radius, radius, 0, 0, radius, radius});
    const std::string axes = integers({2, 3});
    const auto end = [&](int64_t start) { return start < 2 * radius ? start - 2 * radius : INT32_MAX; };
    std::vector<std::string> shifts;
    for (int64_t y = 0; y <= 2 * radius; ++y) {
      for (int64_t x = 0; x <= 2 * radius; ++x) {
        const std::string shifted = add("Slice", {padded, integers({y, x}), integers({end(y), end(x)}), axes});
        shifts.push_back(add("ReduceMean", {add("Mul", {first, shifted})}, {{"axes", Integers{1}}}));
      }
    }
    return {concat(shifts, 1), std::ssize(shifts)};
  }

 private:
  static TensorInfo image(const std::string& name, int64_t channels) {
    return {name, DataType::Float32, {kOpenDimension, channels, kOpenDimension, kOpenDimension}};
  }

  Model& model_;
};

constexpr std::array kFrames{"first", "second"};

}  // namespace

Model pwcnet_network(const PwcOptions& options, uint64_t seed) {
  constexpr std::array<int64_t, 7> kWidths{16, 32, 64, 96, 128, 196, 256};
  constexpr float kUnit = 20;  // Of its flows, in the frame's pixels.
  Model model;
  FlowBuilder build(model, 1 << options.levels, seed);
  std::array<std::vector<Features>, 2> pyramids;
  for (const size_t frame : {0, 1}) {
    build.begin("pyramid.", kFrames[frame]);
    pyramids[frame] = {build.frame(kFrames[frame])};
    for (const int64_t width : std::span(kWidths).first(options.levels)) {
      pyramids[frame].push_back(build.layer(build.layer(build.layer(pyramids[frame].back(), width, 2), width), width));
    }
  }

  Features x;
  Features flow;
  for (int level = options.levels; level >= 2; --level) {
    build.begin(fmt::format("level{}", level));
    const Features& first = pyramids[0][level];
    const std::string& second = pyramids[1][level].name;
    if (level == options.levels) {
      x = build.leaky(build.costs(first.name, second, options.range));
    } else {
      const Features up_flow{build.transposed_conv(flow.name, 2, 2), 2};
      const Features up_features{build.transposed_conv(x.name, x.channels, 2, 0.3F), 2};
      const std::string moved =
          build.warped(second, build.affine(up_flow.name, kUnit / static_cast<float>(1 << level)), "zeros");
      x = build.joined({build.leaky(build.costs(first.name, moved, options.range)), first, up_flow, up_features});
    }
    for (const int64_t width : {128, 128, 96, 64, 32}) {
      x = options.dense ? build.joined({build.layer(x, width), x}) : build.layer(x, width);
    }
    flow = build.linear(x, 2, 0.1F);
    build.note_level(flow.name, kUnit);
  }
  build.begin("context");
  if (options.context) {
    for (const auto [width, dilation] : {std::array{128, 1}, {128, 2}, {128, 4}, {96, 8}, {64, 16}, {32, 1}}) {
      x = build.layer(x, width, 1, dilation);
    }
    flow.name = build.add("Add", {build.linear(x, 2, 0.1F).name, flow.name});
  }
  build.finish(build.enlarged(build.affine(flow.name, kUnit), 4));
  return model;
}

/// It differs from PWC-Net in four ways. Costs are correlations of normalised features. One estimator serves the four
/// coarse levels. Each level corrects the flow of the last, and passes no gradient back to it. And the last
/// enlargement lets each pixel choose where to take its flow from, which keeps edges sharp.
Model small_pwcnet_network(uint64_t seed) {
  constexpr int kLevels = 6;
  constexpr int64_t kHints = 32;  // The channels that one level hands to the next.
  Model model;
  FlowBuilder build(model, 1 << kLevels, seed);
  std::array<Features, kLevels + 1> contexts;
  std::array<std::array<Features, 2>, kLevels + 1> descriptors;
  for (const size_t frame : {0, 1}) {
    build.begin("pyramid.", kFrames[frame]);
    Features x = build.frame(kFrames[frame]);
    for (int level = 1; level <= kLevels; ++level) {
      const int64_t width = std::min(8 << level, 64);
      x = build.layer(build.layer(x, width, 2), width);
      if (frame == 0) contexts[level] = x;
      if (level > 1) descriptors[level][frame] = build.normalised(build.linear(x, width));
    }
  }

  std::string flow;  // In the level's pixels.
  Features hints;
  for (int level = kLevels; level >= 2; --level) {
    const bool finest = level == 2;
    build.begin(finest ? "fine" : "coarse", std::to_string(level));
    const auto& [first, second] = descriptors[level];
    if (level == kLevels) {
      const auto zeros = [&](int64_t channels) { return build.affine(build.slice(first.name, 1, 0, channels), 0); };
      flow = zeros(2);
      hints = {zeros(kHints), kHints};
    } else {
      flow = build.affine(build.enlarged(flow, 2), 2);
      hints.name = build.enlarged(hints.name, 2);
    }
    build.begin_layer(fmt::format("detach{}", level));
    flow = build.add("Identity", {flow});
    build.begin_layer(fmt::format("level{}", level));
    const Features costs = build.costs(first.name, build.warped(second.name, flow, "zeros"), finest ? 3 : 4);
    Features x = build.joined({contexts[level], hints, costs, {build.affine(flow, 0.25F), 2}});
    const int64_t width = finest ? 64 : 96;
    x = build.layer(build.layer(build.layer(build.layer(x, width), width, 1, 2), width, 1, 4), 64);
    hints = build.layer(x, kHints);
    flow = build.add("Add", {build.linear(hints, 2, 0.1F).name, flow});
    build.note_level(flow, static_cast<float>(1 << level));
  }
  build.begin("enlarge");
  const std::string choices =
      build.add("DepthToSpace", {build.linear(hints, 32, 0.3F).name}, {{"blocksize", int64_t{4}}});
  build.finish(build.warped(build.enlarged(build.affine(flow, 4), 4), choices, "border"));
  return model;
}

}  // namespace tercel::train
