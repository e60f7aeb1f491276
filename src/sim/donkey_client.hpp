#pragma once

#include <cstdint>
#include <string>

#include "sim/journey.hpp"

namespace tercel::sim {

struct Remote {
  std::string host;
  std::string port;
  std::string scene;   ///< Empty for the first that the simulator lists. One that is already running stays.
  int laps = 1;        ///< The drive is finished after so many laps or seconds; zero sets no limit.
  double seconds = 0;  ///< From the first frame.
  /// With no new frame for so long, the throttle goes to zero until one comes.
  double stall_seconds = 0.25;
  /// And after so long the drive is given up. Connecting and loading a scene may each take as long.
  double timeout_seconds = 30;
};

struct RemoteJourney : Journey {
  int64_t laps = 0;
  int64_t stalls = 0;
};

/// Drives the Donkey simulator over TCP, and stops the car however that ends, SIGINT and SIGTERM included.
/// `driver` and `spectator` are called on another thread. Throws if no frame ever came.
RemoteJourney drive_remote(const Remote& remote, const Driver& driver, const Spectator& spectator = {});

}  // namespace tercel::sim
