#pragma once

#include <memory>
#include <optional>
#include <span>

#include "tercel/engine.hpp"
#include "tercel/frame_view.hpp"

namespace tercel {

/// Where each pixel of one frame is in the next.
struct FlowField {
  int width = 0;
  int height = 0;
  std::span<const float> uv;  ///< Row by row, each pixel's move to the right and then down, in pixels.
};

/// Estimates optical flow. Use one per thread; those of an engine share its weights.
class FlowEstimator {
 public:
  explicit FlowEstimator(const Engine& engine);
  FlowEstimator(FlowEstimator&& other) noexcept;
  FlowEstimator& operator=(FlowEstimator&& other) noexcept;
  ~FlowEstimator();

  /// The frames have one size, which may be any. The result lasts until the next call.
  FlowField infer(const FrameView& first, const FrameView& second);
  /// The flow from the frame given last to this one, whose features are kept for the next. Empty for the first.
  std::optional<FlowField> next(const FrameView& frame);
  /// Makes the next frame a first one.
  void restart();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tercel
