#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "tercel/detection.hpp"
#include "tercel/engine.hpp"
#include "tercel/frame_view.hpp"

namespace tercel {

namespace tasks {
struct DetectorRecipe;
}

/// Finds objects in frames. Use one per thread; the detectors of an engine share its weights.
/// With the engine's setting "tile", it searches large frames in tiles of that many pixels.
class Detector {
 public:
  static constexpr float kDefaultThreshold = 0.25F;
  static constexpr float kDefaultIou = 0.45F;

  /// Throws if the model's family is unclear, naming the setting that settles it.
  explicit Detector(const Engine& engine);
  Detector(Detector&& other) noexcept;
  Detector& operator=(Detector&& other) noexcept;
  ~Detector();

  /// The objects that score above `threshold`, best first. Of two of a class that overlap by more than `iou`, only
  /// the better is kept. The result lasts until the next call.
  std::span<const Detection> infer(const FrameView& frame, float threshold = kDefaultThreshold,
                                   float iou = kDefaultIou);

  /// infer() in two halves. On a GPU, submit() returns at once, and one thread can keep several detectors busy. The
  /// pixels must last until wait(). With a `stream`, a cudaStream_t, they are read after the work that is on it now,
  /// and later work on it waits for the detector.
  void submit(const FrameView& frame, float threshold = kDefaultThreshold, float iou = kDefaultIou,
              void* stream = nullptr);
  std::span<const Detection> wait();

  /// The classes' names; empty if the model does not show how many it has.
  [[nodiscard]] const std::vector<std::string>& labels() const;

  /// Not part of the public interface.
  Detector(const Engine& engine, tasks::DetectorRecipe recipe);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace tercel
