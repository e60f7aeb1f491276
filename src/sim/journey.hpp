#pragma once

#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

#include "media/image.hpp"
#include "sim/track.hpp"
#include "tercel/pilot.hpp"

namespace tercel::sim {

/// Steers from the camera alone. May throw PilotFault.
using Driver = std::function<Controls(const ImageView&)>;
/// Sees each frame with what the driver made of it.
using Spectator = std::function<void(const media::Image&, Controls)>;

/// The deviation at which a drive fails.
inline constexpr double kOffRoad = 5;

/// What came of a drive.
struct Journey {
  enum class Ending : uint8_t { Finished, OffRoad, Lost, Fault, Crashed, Disqualified, Closed, Stalled, Interrupted };

  /// Where the car was at a frame. What is not known is NaN.
  struct Moment {
    double time = 0;
    Point position;
    Place place;
  };

  Ending ending = Ending::Finished;
  std::vector<Moment> moments;

  [[nodiscard]] bool finished() const { return ending == Ending::Finished; }
  [[nodiscard]] std::string_view ending_name() const;
  /// Of the distance from the centre of the right lane; NaN if that was never known.
  [[nodiscard]] double mean_deviation() const;
  [[nodiscard]] double max_deviation() const;
};

}  // namespace tercel::sim
