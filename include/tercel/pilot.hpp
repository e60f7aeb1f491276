#pragma once

#include <memory>

#include "tercel/engine.hpp"
#include "tercel/error.hpp"
#include "tercel/frame_view.hpp"

namespace tercel {

namespace tasks {
struct PilotRecipe;
}

/// Both are from -1 to 1, as Donkey Car has them.
struct Controls {
  float steering = 0;  ///< Positive to the right.
  float throttle = 0;
};

/// A pilot's network gave a NaN or an infinity. Stop the car; the next frame may be fine.
class PilotFault : public Error {
 public:
  using Error::Error;
};

/// Steers a car by what its camera sees. Use one per thread; the pilots of an engine share its weights.
class Pilot {
 public:
  explicit Pilot(const Engine& engine);
  Pilot(Pilot&& other) noexcept;
  Pilot& operator=(Pilot&& other) noexcept;
  ~Pilot();

  Controls infer(const FrameView& frame);

  /// Not part of the public interface.
  Pilot(const Engine& engine, const tasks::PilotRecipe& recipe);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tercel
