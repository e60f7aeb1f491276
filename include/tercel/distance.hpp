#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tercel/detection.hpp"
#include "tercel/image.hpp"

namespace tercel {

/// Focal lengths and the principal point, in pixels.
struct Pinhole {
  double fx = 0;
  double fy = 0;
  double cx = 0;
  double cy = 0;

  bool operator==(const Pinhole&) const = default;
};

/// A camera, and the ideal one that its frames are rectified to. The terms are OpenCV's.
struct Lens {
  Pinhole raw;
  Pinhole rectified = raw;
  std::array<double, 12> distortion{};  ///< k1, k2, p1, p2, k3 to k6 and s1 to s4; for a fisheye, k1 to k4.
  bool fisheye = false;
  std::array<double, 9> rotation{1, 0, 0, 0, 1, 0, 0, 0, 1};  ///< From raw to rectified, row by row.

  bool operator==(const Lens&) const = default;
};

struct CalibrationOptions {
  double baseline = 0;     ///< In metres, in place of the files' own.
  bool rectified = false;  ///< The frames have been rectified already, as KITTI's and Middlebury's always are.
};

struct Calibration {
  Lens left;
  Lens right = left;
  double baseline = 0;  ///< In metres; zero for one camera.
  int width = 0;        ///< Of the frames that were calibrated; zero if unknown.
  int height = 0;
  int disparities = 0;  ///< A bound on them, if one is known.

  /// From a file of OpenCV, ROS, KITTI or Middlebury; from OpenCV's intrinsics and extrinsics; or from ROS's files for
  /// the left and right cameras.
  static Calibration read(const std::vector<std::filesystem::path>& files, const CalibrationOptions& options = {});
};

/// How far ahead of the camera something is.
struct Distance {
  enum class Method : uint8_t { Stereo, Size, Ground };

  float metres = 0;
  float sigma = 0;       ///< Its standard deviation.
  float systematic = 0;  ///< The part of `sigma` that repeats in each frame, and so does not average out.
  Method method = Method::Stereo;
};

struct RangeOptions {
  std::optional<Calibration> calibration;              ///< Without it, no distance is known.
  std::map<std::string, double, std::less<>> heights;  ///< Of the objects with a label, in metres.
  double camera_height = 0;                            ///< Metres above level ground; zero if unknown.
  double pitch = 0;                                    ///< Degrees by which the camera looks down.
};

/// Measures the distance of the object in a box. Use one per thread.
class RangeFinder {
 public:
  explicit RangeFinder(RangeOptions options);
  RangeFinder(RangeFinder&& other) noexcept;
  RangeFinder& operator=(RangeFinder&& other) noexcept;
  ~RangeFinder();

  /// Takes the frames, in host memory, that the next boxes lie in. Without pixels, a frame may still give its size.
  /// Returns false, and measures nothing, if they have another shape than the calibration's. It may be scaled.
  bool look_at(const ImageView& left, const ImageView& right = {});

  /// From stereo, or else the label's height, or else the box's foot on the ground. Empty if none of them can tell.
  std::optional<Distance> measure(const Rect& box, std::string_view label = {});

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace tercel
