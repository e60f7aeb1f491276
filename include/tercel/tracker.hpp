#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "tercel/detection.hpp"
#include "tercel/distance.hpp"

namespace tercel {

/// An object that has been followed over several frames. Its texts last as long as the tracker.
struct Track {
  int64_t id = 0;    ///< From 1, and never given twice.
  int class_id = 0;  ///< The one that its detections have voted for.
  std::string_view label;
  std::string_view model;  ///< The name of the model that found it, in a Perception.
  float score = 0;         ///< Of its last detection.
  Rect box;
  float velocity_x = 0;  ///< Of the box's centre, in pixels a second.
  float velocity_y = 0;
  bool coasting = false;  ///< It was not detected in this frame, so all here is predicted.

  std::optional<Distance> distance;
  std::optional<float> closing_speed;    ///< In metres a second; negative if it recedes.
  std::optional<float> time_to_contact;  ///< In seconds, if under a minute. Without a distance, from the box's growth.
};

struct TrackerOptions {
  double threshold = 0.6;      ///< A detection that scores this much may start a track, or find a lost one.
  double low_threshold = 0.1;  ///< One that scores this much may keep a track going.
  int confirm = 3;             ///< The frames in a row in which an object is detected before it is given out.
  double coast = 0.1;          ///< Seconds for which it is still given out without a detection; at least a frame.
  double memory = 2;           ///< Seconds for which it may come back under its id.
};

/// Follows the objects of one camera from frame to frame. Each result depends only on the frames so far.
class Tracker {
 public:
  /// The distance of a detection, whose label is then its track's.
  using Measure = std::function<std::optional<Distance>(const Detection&)>;

  explicit Tracker(const TrackerOptions& options = {});
  Tracker(Tracker&& other) noexcept;
  Tracker& operator=(Tracker&& other) noexcept;
  ~Tracker();

  /// Lets it tell when an object leaves the frame, and clip the boxes. Another size than before ends all tracks.
  void set_frame_size(int width, int height);

  /// Takes a frame's detections and its time in seconds, which need not advance evenly. Gives the confirmed objects
  /// by id. The result lasts until the next call.
  std::span<const Track> update(std::span<const Detection> detections, double time, const Measure& measure = {});

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace tercel
