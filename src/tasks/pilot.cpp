#include "tercel/pilot.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "engine/engine_state.hpp"
#include "formats/model_builder.hpp"
#include "model/settings.hpp"
#include "tasks/ancestry.hpp"
#include "tasks/pilot_recipe.hpp"

namespace tercel {
namespace tasks {
namespace {

constexpr std::array<int64_t, 2> kUsualSize{120, 160};

/// How many numbers an output has for each frame; zero unless it is a plain row of them.
int row_length(const TensorInfo& output) {
  const Shape& shape = output.shape;
  const int64_t length = shape.empty() || (shape.size() == 1 && shape[0] == kOpenDimension) ? 1 : shape.back();
  return shape.size() <= 2 && length > 0 ? static_cast<int>(length) : 0;
}

/// How many of the model's numbers are for the steering and how many for the throttle, if it is shaped like a pilot.
std::optional<std::pair<int, int>> controls_of(const Model& model) {
  const std::vector<TensorInfo>& outputs = model.body.outputs;
  if (outputs.empty()) return std::nullopt;
  const int steering = row_length(outputs[0]);
  if (outputs.size() == 1 && steering == 2) return std::pair(1, 1);
  if (steering != 1 && steering != kSteeringBins.count) return std::nullopt;
  if (outputs.size() == 1) return std::pair(steering, 0);
  const int throttle = row_length(outputs[1]);
  return throttle > 0 ? std::optional(std::pair(steering, throttle)) : std::nullopt;
}

float decode(const Bins& bins, std::span<const float> numbers) {
  if (bins.count == 1) return std::clamp(numbers.front(), -1.0F, 1.0F);
  return bins.value_of(static_cast<int>(std::ranges::max_element(numbers) - numbers.begin()));
}

/// What Donkey Car gives a pilot that only steers.
float inferred_throttle(float steering) {
  const float share = (steering + 1) / 2;
  return std::exp(-0.5F * share) - 0.05F * share;
}

}  // namespace

bool is_pilot(const Model& model) {
  if (const auto task = setting(model, "task")) return *task == "pilot";
  if (model.body.inputs.empty() || !controls_of(model)) return false;
  const bool classes =
      model.body.outputs.size() == 1 && (row_length(model.body.outputs[0]) == kSteeringBins.count ||
                                         Ancestry(model.body).made_by(model.body.outputs[0].name, "Softmax"));
  return !classes && !std::ranges::search(model.body.inputs.front().shape, kUsualSize).empty();
}

PilotRecipe pilot_recipe(const Model& open_model) {
  Model model = open_model;
  model.metadata.try_emplace("imgsz", fmt::format("{}x{}", kUsualSize[0], kUsualSize[1]));
  model = with_image_size(model, kUsualSize[0]);
  const auto controls = controls_of(model);
  if (!controls) {
    std::vector<std::string> shapes;
    for (const TensorInfo& output : model.body.outputs) shapes.push_back(to_string(output.shape));
    fail("a pilot gives the steering, as a number or {} bins, and perhaps the throttle; this model gives {}",
         kSteeringBins.count, join(shapes, " and "));
  }
  const auto [steering, throttle] = *controls;
  const float range = number_setting(model, "throttle-range", kThrottleRange, 0.01F, 1);
  PilotRecipe recipe{.input = image_input(model, {}),
                     .steering = {steering, kSteeringBins.least, kSteeringBins.most},
                     .throttle = throttle > 0 ? throttle_bins(throttle, range) : Bins()};

  // Further outputs, such as the zones of Donkey Car's localiser, do not steer.
  ModelBuilder build(recipe.ending);
  build.begin_layer("tercel.controls");
  std::vector<std::string> rows;
  for (const TensorInfo& output : std::span(model.body.outputs).first(std::min<size_t>(model.body.outputs.size(), 2))) {
    rows.push_back(build.reshape(build.add("Cast", {output.name}, {{"to", to_onnx_type(DataType::Float32)}}), {-1}));
  }
  recipe.ending.outputs = {{.name = build.concat(rows, 0), .ranked = false}};
  return recipe;
}

std::shared_ptr<const Program> pilot_program(const Engine& engine, const PilotRecipe& recipe) {
  return engine.state().task("pilot", [&] { return wrap(recipe.input, engine.state().model().body, recipe.ending); });
}

}  // namespace tasks

struct Pilot::State {
  Runner runner;
  tasks::Bins steering;
  tasks::Bins throttle;
};

Pilot::Pilot(const Engine& engine) : Pilot(engine, tasks::pilot_recipe(engine.state().model())) {}
Pilot::Pilot(const Engine& engine, const tasks::PilotRecipe& recipe)
    : state_(std::make_unique<State>(
          State{Runner(tasks::pilot_program(engine, recipe)), recipe.steering, recipe.throttle})) {}
Pilot::Pilot(Pilot&& other) noexcept = default;
Pilot& Pilot::operator=(Pilot&& other) noexcept = default;
Pilot::~Pilot() = default;

Controls Pilot::infer(const FrameView& frame) {
  auto& [runner, steering_bins, throttle_bins] = *state_;
  const Tensor& output = runner.run({}, tasks::frame_of(frame)).front();
  const std::span numbers(output.data<float>(), output.size());
  if (output.size() != steering_bins.count + throttle_bins.count)
    fail("the model's outputs are not of the stated size");
  if (!std::ranges::all_of(numbers, [](float number) { return std::isfinite(number); })) {
    throw PilotFault("the model gave controls that are not numbers");
  }
  const float steering = tasks::decode(steering_bins, numbers.first(steering_bins.count));
  return {steering, throttle_bins.count > 0 ? tasks::decode(throttle_bins, numbers.last(throttle_bins.count))
                                            : tasks::inferred_throttle(steering)};
}

}  // namespace tercel
