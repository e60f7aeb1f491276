#include "sim/shifting_pilot.hpp"

#include <algorithm>

namespace tercel::sim {

void ShiftingPilot::warm_up(const ImageView& frame) {
  for (Pilot* pilot : {&straights_, bends_ ? &*bends_ : nullptr}) {
    try {
      if (pilot != nullptr) pilot->infer(frame);
    } catch (const PilotFault&) {
      continue;  // Only a frame of the road counts.
    }
  }
}

Controls ShiftingPilot::infer(const ImageView& frame) {
  const bool in_bend = bends_ && calm_frames_ < kCalmFrames;
  ++frames_;
  bend_frames_ += in_bend ? 1 : 0;
  const Controls controls = (in_bend ? *bends_ : straights_).infer(frame);
  calm_frames_ = std::abs(controls.steering) > threshold_ ? 0 : std::min(calm_frames_ + 1, kCalmFrames);
  return controls;
}

}  // namespace tercel::sim
