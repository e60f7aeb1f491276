#include "tasks/preprocessor.hpp"

#include "base/fail.hpp"
#include "engine/engine_state.hpp"
#include "model/settings.hpp"
#include "tasks/classifier_recipe.hpp"
#include "tasks/detector_recipe.hpp"
#include "tasks/pilot_recipe.hpp"

namespace tercel::tasks {
namespace {

Model::Body preprocessing_of(const Model& model) {
  const auto with = [&](const ImageInput& input, const Model::Body& ending) {
    Model::Body inputs{.outputs = model.body.inputs, .constants = ending.constants};
    for (TensorInfo& output : inputs.outputs) output.ranked = false;
    return wrap(input, {.inputs = model.body.inputs}, inputs);
  };
  try {
    if (is_pilot(model)) return with(pilot_recipe(model).input, {});
    if (is_classifier(model)) return with(classifier_recipe(model).input, {});
    const DetectorRecipe recipe = detector_recipe(model);
    return with(recipe.input, recipe.ending);
  } catch (const Error& error) {
    require(setting(model, "std").has_value(),
            "the model's pre-processing is unknown; give --std and the like, or .npy inputs in place of images. As a "
            "detector or classifier: {}",
            error.what());
    constexpr int64_t kUsualSide = 640;
    return with(image_input(with_image_size(model, kUsualSide), {}), {});
  }
}

}  // namespace

Preprocessor::Preprocessor(const Model& model)
    : runner_(make_engine({preprocessing_of(model)}, {.threads = 1}).state().network()) {}

std::vector<Tensor> Preprocessor::inputs_for(const ImageView& image) {
  return copies_of(runner_.run({}, frame_of(image)));
}

}  // namespace tercel::tasks
