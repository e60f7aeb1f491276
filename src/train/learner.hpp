#pragma once

#include <memory>
#include <span>
#include <vector>

#include "engine/program.hpp"
#include "runtime/stepper.hpp"
#include "tercel/engine.hpp"
#include "train/task.hpp"

namespace tercel::train {

/// What a device is asked to learn. All of it outlives the learner.
struct Lesson {
  const Task& task;
  std::span<const Parameter> parameters;
  const Recipe& recipe;
};

/// Takes optimisation steps on some device.
class Learner {
 public:
  virtual ~Learner() = default;

  /// A device may return at once, so the batch must last until the next call returns.
  virtual void step(std::span<const Tensor> batch, const StepNumbers& numbers) = 0;
  /// The sum of the examples' losses since the last call.
  virtual double take_loss() = 0;
  /// Whether the loss has to be scaled, and whether a 16-bit value has overflowed since the last call.
  [[nodiscard]] virtual bool scales_loss() const { return false; }
  virtual bool take_overflow() { return false; }

  /// The parameters' values, then the optimiser's averages. Averages that are left out when it is set stay zeros.
  [[nodiscard]] virtual std::vector<Tensor> state() = 0;
  virtual void set_state(std::span<const Tensor> state) = 0;

  /// See Stepper::profile().
  virtual Stepper::Profile profile(std::span<const Tensor> batch, const StepNumbers& numbers, int count) = 0;
  /// Adds the device's own figures.
  virtual void describe(report::Document& /*document*/) const {}
};

/// Differentiates the model, and runs the whole step as one graph.
std::unique_ptr<Learner> make_graph_learner(const Lesson& lesson, const Target& target, bool half);

/// Where a run takes place.
struct Device {
  Target target;  ///< What validates.
  std::unique_ptr<Learner> learner;
  int loaders = 1;  ///< The threads that it takes to feed it.
};

/// The task's usual recipe, as far as the device can follow it.
Recipe usual_recipe(const Task& task, const BuildOptions& options);
Device open_for_training(const Lesson& lesson, const BuildOptions& given);

}  // namespace tercel::train
