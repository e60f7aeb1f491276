#pragma once

#include <memory>
#include <span>
#include <vector>

#include "runtime/schedule.hpp"

namespace tercel {

/// Runs a graph again and again. Its outputs are its state, which stays on the device and becomes its last inputs.
class Stepper {
 public:
  virtual ~Stepper() = default;

  /// Takes the inputs before the state. A device may return at once, so they must last until the next call returns.
  virtual void step(std::span<const Tensor> inputs) = 0;
  /// These wait for the steps before them. The state starts as zeros.
  [[nodiscard]] virtual Tensor read(size_t index) = 0;
  virtual void write(size_t index, const Tensor& value) = 0;
  /// Whether a 16-bit value has overflowed since the last call.
  virtual bool take_overflow() { return false; }

  struct StepTime {
    Step step;
    double milliseconds = 0;
  };
  struct Profile {
    double milliseconds = 0;  ///< Of a whole run, with its inputs on the device.
    std::vector<StepTime> steps;
  };
  /// Runs `count` times on the same inputs, and gives the means. It spoils the state.
  virtual Profile profile(std::span<const Tensor> inputs, int count) = 0;
};

/// A back end that can keep a graph's state.
class Stepping {
 public:
  virtual ~Stepping() = default;

  /// The back end accepts all the nodes, and outlives the stepper.
  [[nodiscard]] virtual std::unique_ptr<Stepper> make_stepper(Graph graph) const = 0;
};

/// Makes a schedule leave its outputs in its last inputs, and so have no outputs. A step overwrites the old value where
/// it is the last to need it; otherwise a copy does, at the end.
void carry_state(Schedule& schedule);

}  // namespace tercel
