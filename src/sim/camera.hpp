#pragma once

#include <array>

#include "media/image.hpp"
#include "sim/dice.hpp"
#include "sim/track.hpp"

namespace tercel::sim {

inline constexpr int kFrameWidth = 160;
inline constexpr int kFrameHeight = 120;

/// What differs from one day and place to the next.
struct Scenery {
  std::array<float, 3> light{1, 1, 1};  ///< The gains of blue, green and red.
  float clouds = 0.2F;                  ///< How much of the light their shadows take.
  float dryness = 0.3F;                 ///< Of the grass, from 0 to 1.
  Point shift;                          ///< Of the textures.

  static Scenery random(Dice& dice);
};

/// Draws what the camera of a car at `pose` sees into a `frame` of the size above.
void render(const Track& track, const Scenery& scenery, const Pose& pose, media::Image& frame);

}  // namespace tercel::sim
