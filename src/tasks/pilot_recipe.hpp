#pragma once

#include <memory>

#include "tasks/image_input.hpp"
#include "tasks/steering_bins.hpp"
#include "tercel/engine.hpp"

namespace tercel {
class Program;
}

namespace tercel::tasks {

/// All that turns a model into a pilot.
struct PilotRecipe {
  ImageInput input;
  Model::Body ending;  ///< Its one output has the numbers for the steering, then those for the throttle.
  /// One number is the control itself, and more are the probabilities of these bins. A throttle may have none.
  Bins steering;
  Bins throttle;
};

/// Two numbers could be two classes, so this also wants Donkey Car's frame size, or the setting task=pilot.
bool is_pilot(const Model& model);
PilotRecipe pilot_recipe(const Model& model);
std::shared_ptr<const Program> pilot_program(const Engine& engine, const PilotRecipe& recipe);

}  // namespace tercel::tasks
