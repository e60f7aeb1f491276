#include "tercel/classifier.hpp"

#include <algorithm>
#include <cmath>

#include "base/fail.hpp"
#include "base/log.hpp"
#include "engine/engine_state.hpp"
#include "formats/model_builder.hpp"
#include "model/settings.hpp"
#include "tasks/ancestry.hpp"
#include "tasks/classifier_recipe.hpp"
#include "tasks/family.hpp"
#include "tasks/labels.hpp"

namespace tercel {
namespace tasks {
namespace {

constexpr int64_t kClassifierSide = 224;

Preprocessing usual_preprocessing(const Model& model) {
  if (metadata(model, "task") || setting(model, "darknet")) return {.fit = Fit::CentreCrop};
  if (image_input(model, {}).conversion.order == ChannelOrder::Grey) return {};

  // Nothing in the file tells, so say what is assumed.
  Preprocessing steps = kImageNet;
  steps.fit = Fit::CentreCrop;
  steps.crop_fraction = 0.875F;
  if (setting(model, "mean") || setting(model, "std")) {
    steps.mean = Preprocessing{}.mean;
    steps.deviation = Preprocessing{}.deviation;
  } else if (model.body.inputs.front().type != DataType::UInt8) {
    log::warning("the model does not state its pre-processing; using ImageNet's (--mean and --std set another)");
  }
  return steps;
}

}  // namespace

bool is_classifier(const Model& model) {
  if (setting(model, "family") || (setting(model, "darknet") && darknet_has_heads(model))) return false;
  if (model.body.outputs.size() != 1 || Ancestry(model.body).uses("NonMaxSuppression")) return false;
  const Shape& shape = model.body.outputs.front().shape;
  const auto after_batch = std::span(shape).subspan(shape.size() > 1 ? 1 : 0);
  return std::ranges::count_if(after_batch, [](int64_t size) { return size != 1; }) == 1;
}

ClassifierRecipe classifier_recipe(const Model& open_model) {
  const Model model = with_image_size(open_model, kClassifierSide);
  require(is_classifier(model), "a classifier has one output, with a number for each class, and this model does not");
  const TensorInfo& output = model.body.outputs.front();
  ClassifierRecipe recipe{.input = image_input(model, usual_preprocessing(model)),
                          .labels = labels_for(model, element_count(output.shape))};

  ModelBuilder build(recipe.ending);
  build.begin_layer("tercel.classes");
  std::string scores = build.reshape(build.add("Cast", {output.name}, {{"to", to_onnx_type(DataType::Float32)}}), {-1});
  const Ancestry ancestry(model.body);
  if (!ancestry.made_by(output.name, "Softmax") && !ancestry.made_by(output.name, "Sigmoid")) {
    scores = build.add("Softmax", {scores});
  }
  recipe.ending.outputs = {{.name = scores, .ranked = false}};
  return recipe;
}

std::shared_ptr<const Program> classifier_program(const Engine& engine, const ClassifierRecipe& recipe) {
  return engine.state().task("classify",
                             [&] { return wrap(recipe.input, engine.state().model().body, recipe.ending); });
}

}  // namespace tasks

struct Classifier::State {
  Runner runner;
  std::vector<std::string> labels;
  std::vector<ClassScore> scores;
};

Classifier::Classifier(const Engine& engine) : Classifier(engine, tasks::classifier_recipe(engine.state().model())) {}
Classifier::Classifier(const Engine& engine, tasks::ClassifierRecipe recipe)
    : state_(
          std::make_unique<State>(State{Runner(tasks::classifier_program(engine, recipe)), std::move(recipe.labels)})) {
  state_->scores.resize(state_->labels.size());
}
Classifier::Classifier(Classifier&& other) noexcept = default;
Classifier& Classifier::operator=(Classifier&& other) noexcept = default;
Classifier::~Classifier() = default;

std::span<const ClassScore> Classifier::infer(const FrameView& frame, int top) {
  auto& [runner, labels, scores] = *state_;
  const float* probabilities = runner.run({}, tasks::frame_of(frame)).front().data<float>();
  for (int id = 0; id < std::ssize(scores); ++id) {
    if (std::isnan(probabilities[id])) fail("the model gave scores that are not numbers");
    scores[id] = {id, labels[id], probabilities[id]};
  }
  const auto end = scores.begin() + std::clamp<ptrdiff_t>(top, 0, std::ssize(scores));
  std::partial_sort(scores.begin(), end, scores.end(), [](const ClassScore& a, const ClassScore& b) {
    return std::pair(-a.score, a.class_id) < std::pair(-b.score, b.class_id);
  });
  return {scores.begin(), end};
}

}  // namespace tercel
