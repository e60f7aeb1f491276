#include "train/networks.hpp"

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include "base/fail.hpp"
#include "tasks/steering_bins.hpp"

namespace tercel::train {

Tensor initial_weights(const Shape& shape, int64_t terms, float gain, Random& random) {
  Tensor weights(DataType::Float32, shape);
  const float bound = gain * std::sqrt(6 / static_cast<float>(terms));
  for (float& weight : std::span(weights.data<float>(), weights.size())) weight = random.uniform(-bound, bound);
  return weights;
}

void LayerBuilder::share(const std::string& name) {
  parameters_ = &shared_[name];
  used_ = 0;
}

std::string LayerBuilder::parameter(const Shape& shape, int64_t terms, float gain) {
  if (used_ == parameters_->size()) {
    parameters_->push_back(terms > 0 ? constant(initial_weights(shape, terms, gain, random_), "weights")
                                     : constant(Tensor(DataType::Float32, shape), "bias"));
  }
  return (*parameters_)[used_++];
}

std::string LayerBuilder::dense(const std::string& x, int64_t inputs, int64_t outputs, bool bias, float gain) {
  const std::string weights = parameter({inputs, outputs}, inputs, gain);
  return bias ? add("Gemm", {x, weights, parameter({outputs})}) : add("MatMul", {x, weights});
}

std::string LayerBuilder::conv(const std::string& x, int64_t inputs, int64_t outputs, const WindowAxis& window,
                               float gain) {
  const int64_t size = window.size;
  return add("Conv", {x, parameter({outputs, inputs, size, size}, inputs * size * size, gain), parameter({outputs})},
             {{"kernel_shape", Integers(2, size)},
              {"strides", Integers(2, window.stride)},
              {"dilations", Integers(2, window.dilation)},
              {"pads", Integers{window.pad_before, window.pad_before, window.pad_after, window.pad_after}}});
}

std::string LayerBuilder::transposed_conv(const std::string& x, int64_t inputs, int64_t outputs, float gain) {
  return add("ConvTranspose", {x, parameter({inputs, outputs, 4, 4}, 4 * inputs, gain), parameter({outputs})},
             {{"kernel_shape", Integers{4, 4}}, {"strides", Integers{2, 2}}, {"pads", Integers(4, 1)}});
}

Model digits_network(uint64_t seed) {
  constexpr int64_t kSide = 28;
  constexpr std::array<int64_t, 4> kWidths{kSide * kSide, 256, 256, 10};
  Model model;
  LayerBuilder build(model.body, seed);
  std::string x = build.input({"levels", DataType::Float32, {kOpenDimension, 1, kSide, kSide}});
  x = build.add("Flatten", {x});
  for (size_t layer = 1; layer < kWidths.size(); ++layer) {
    build.begin_layer(fmt::format("dense{}", layer));
    x = build.dense(x, kWidths[layer - 1], kWidths[layer], false, 0.7F);
    x = build.add(layer + 1 < kWidths.size() ? "Relu" : "Softmax", {x});
  }
  build.output(x, {"probabilities", DataType::Float32, {kOpenDimension, kWidths.back()}});
  return model;
}

Model pilot_network(PilotVariant variant, const std::array<int64_t, 4>& crop, uint64_t seed) {
  const bool classic = variant == PilotVariant::Classic;
  Model model{.metadata = {{"tercel.task", "pilot"}}};
  LayerBuilder build(model.body, seed);
  Shape shape{kOpenDimension, 3, 120, 160};
  std::string x = build.input({"image", DataType::Float32, shape});
  build.begin_layer("crop");
  for (const int64_t axis : {2, 3}) {
    const int64_t before = crop[2 * axis - 4];
    const int64_t cut = before + crop[2 * axis - 3];
    shape[axis] -= cut;
    if (cut > 0) x = build.slice(x, axis, before, before + shape[axis]);
  }
  const auto activate = [&](const std::string& sums) {
    const std::string active = build.add("Relu", {sums});
    return classic ? active : build.add("Dropout", {active, build.scalar(0.2F)});
  };

  const std::array<std::pair<int64_t, WindowAxis>, 5> convolutions{
      {{24, {5, 2}}, {32, {5, 2}}, {64, {5, 2}}, {64, {3, variant == PilotVariant::Linear ? 1 : 2}}, {64, {3, 1}}}};
  for (int layer = 1; const auto& [filters, window] : convolutions) {
    require(std::min(shape[2], shape[3]) >= window.size,
            "the crop leaves too little of the 160x120 frame: this pilot needs {0}x{0} pixels",
            variant == PilotVariant::Linear ? 61 : 77);
    build.begin_layer(fmt::format("conv{}", layer++));
    x = activate(build.conv(x, shape[1], filters, window));
    shape = slide(Window(2, window), {1, shape[1], shape[2], shape[3]}, filters);
  }
  x = build.add("Flatten", {x});
  int64_t width = element_count(shape);
  for (int layer = 1; const int64_t outputs : {100, 50}) {
    build.begin_layer(fmt::format("dense{}", layer++));
    x = build.dense(x, std::exchange(width, outputs), outputs, true, classic ? 0.7F : 1);
    if (!classic) x = activate(x);
  }

  const auto head = [&](const std::string& name, int64_t outputs, bool softmax) {
    build.begin_layer(name);
    const std::string sums = build.dense(x, width, outputs, true, 0.1F);
    build.output(softmax ? build.add("Softmax", {sums}) : sums, {name, DataType::Float32, {kOpenDimension, outputs}});
  };
  if (variant == PilotVariant::Categorical) {
    head("steering", tasks::kSteeringBins.count, true);
    head("throttle", tasks::kThrottleBins.count, true);
  } else {
    head("controls", 2, false);
  }
  return model;
}

}  // namespace tercel::train
