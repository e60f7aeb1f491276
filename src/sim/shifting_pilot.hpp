#pragma once

#include <cmath>
#include <cstdint>
#include <optional>

#include "tercel/pilot.hpp"

namespace tercel::sim {

/// One pilot for straights and, if there is a second, that for bends. It has no map: a bend lasts from when the
/// steering passes a threshold until it has stayed within it for a while.
class ShiftingPilot {
 public:
  static constexpr double kUsualThreshold = 0.1;
  static constexpr int kCalmFrames = 10;

  ShiftingPilot(Pilot straights, std::optional<Pilot> bends, double threshold)
      : straights_(std::move(straights)), bends_(std::move(bends)), threshold_(threshold) {}

  /// A pilot's first frame compiles its plan, which a moving car must not wait for.
  void warm_up(const ImageView& frame);
  Controls infer(const ImageView& frame);

  /// Of the frames so far, those that the pilot for bends took.
  [[nodiscard]] double bend_share() const { return static_cast<double>(bend_frames_) / static_cast<double>(frames_); }

 private:
  Pilot straights_;
  std::optional<Pilot> bends_;
  double threshold_;
  int calm_frames_ = kCalmFrames;
  int64_t frames_ = 0;
  int64_t bend_frames_ = 0;
};

}  // namespace tercel::sim
