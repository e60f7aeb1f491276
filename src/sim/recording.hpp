#pragma once

#include <cstdint>
#include <functional>

#include "media/image.hpp"
#include "tercel/pilot.hpp"

namespace tercel::sim {

/// Lets the expert drive short stretches of random tracks, at random speeds and in random light. The car is pushed off
/// its line again and again, so that recoveries are seen; `on_frame` always gets what the expert wanted.
void record(int frames, uint32_t seed, const std::function<void(const media::Image&, Controls)>& on_frame);

}  // namespace tercel::sim
