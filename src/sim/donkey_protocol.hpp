#pragma once

#include <cmath>
#include <string>
#include <string_view>
#include <vector>

#include "media/image.hpp"
#include "sim/track.hpp"
#include "tercel/pilot.hpp"

/// The messages of the Donkey simulator: JSON objects, one to a line.
namespace tercel::sim::donkey {

/// The fields that a driver needs, of any type of message. A number that is absent is NaN.
struct Message {
  std::string type;  ///< Empty if the line is no message.
  std::vector<std::string> scene_names;
  double starting_line = NAN;

  std::string image;  ///< In base64.
  std::string hit;    ///< What the car has struck, if anything.
  double cross_track_error = NAN;
  double speed = NAN;
  Point position{NAN, NAN};
};

/// Takes numbers in strings too, and with the decimal commas that Unity writes in some locales.
Message parse(std::string_view line);
/// Throws unless it is a JPEG or a PNG.
media::Image decode_image(std::string_view base64);

std::string get_scene_names();
std::string load_scene(const std::string& name);
std::string control(Controls controls, bool brake);

}  // namespace tercel::sim::donkey
