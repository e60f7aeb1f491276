#pragma once

#include <filesystem>
#include <limits>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "tercel/detector.hpp"
#include "tercel/distance.hpp"
#include "tercel/tracker.hpp"

namespace tercel {

/// A model, and what is wanted of it.
struct PerceptionModel {
  std::shared_ptr<Detector> detector;  ///< The cameras of one thread may share it.
  std::filesystem::path detections;    ///< In place of a detector: MOTChallenge text.
  std::vector<std::string> labels;     ///< The names of that file's classes.

  std::string name;
  std::vector<std::string> classes;  ///< The labels or numbers of those to follow; by default all.
  double iou = Detector::kDefaultIou;
  TrackerOptions tracking;
  double min_distance = 0;  ///< Objects outside these are left out. One whose distance is unknown never is.
  double max_distance = std::numeric_limits<double>::infinity();
};

/// What is known of a camera's view.
struct Scene {
  RangeOptions range;
  /// The region of interest, in which the middle of a box's lower edge has to lie: left, top, width and height, or a
  /// polygon's x, y, x, y... In pixels, or in shares of the frame if none is above 1. Empty for all of it.
  std::vector<double> region;
};

/// From one camera's frames to its objects: detection, distance, tracking and filtering. For one thread at a time.
class Perception {
 public:
  /// About the last frame.
  struct Report {
    double detect_ms = 0;
    double distance_ms = 0;
    double track_ms = 0;
    bool resized = false;       ///< It had another size than the one before, so all tracks have ended.
    bool uncalibrated = false;  ///< It does not fit the calibration, so no distance was measured.
  };

  /// The frame numbers in the models' files of detections. There are none if `count` is zero.
  struct Recording {
    int64_t first = 1;
    int64_t count = 0;
  };

  explicit Perception(std::vector<PerceptionModel> models, Scene scene = {});
  Perception(Perception&& other) noexcept;
  Perception& operator=(Perception&& other) noexcept;
  ~Perception();

  /// The objects of all models, in a frame that was taken at `time` seconds. The result lasts until the next call.
  /// `index` counts from 0 and must not fall; only files of detections need it, and they need no pixels.
  std::span<const Track> process(const FrameView& frame, double time, const FrameView& right = ImageView{},
                                 int64_t index = 0);

  [[nodiscard]] const Report& report() const;
  [[nodiscard]] Recording recording() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace tercel
