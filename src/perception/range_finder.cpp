#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/fail.hpp"
#include "perception/boxes.hpp"
#include "perception/lens.hpp"
#include "perception/stereo.hpp"
#include "tasks/image_input.hpp"
#include "tercel/distance.hpp"

namespace tercel {
namespace {

using namespace perception;
using Method = Distance::Method;

constexpr double kDegree = std::numbers::pi / 180;

// Standard deviations that are assumed, not measured.
constexpr double kDisparityNoise = 0.1;       // Pixels.
constexpr double kDisparityBias = 0.1;        // Pixels.
constexpr double kHeightSpread = 0.1;         // Of the heights within a class, as a share.
constexpr double kPitchSway = 0.2 * kDegree;  // As the vehicle rocks.
constexpr double kSlope = 0.3 * kDegree;      // Of the ground, and of the camera's mounting.

constexpr int kMostDisparities = 2048;

/// The errors are shares of the distance. One that may be off by half is unknown.
std::optional<Distance> distance_of(Method method, double metres, double noise, double bias) {
  const double share = std::hypot(noise, bias);
  if (!(metres > 0 && metres < 1e6 && share < 0.5)) return std::nullopt;
  return Distance{static_cast<float>(metres), static_cast<float>(metres * share), static_cast<float>(metres * bias),
                  method};
}

}  // namespace

class RangeFinder::State {
 public:
  explicit State(RangeOptions options) : options_(std::move(options)), pitch_(options_.pitch * kDegree) {
    require(options_.calibration || (options_.heights.empty() && options_.camera_height == 0),
            "a distance needs the camera's calibration or focal length");
    require(options_.camera_height >= 0 && std::abs(options_.pitch) < 90,
            "a camera's height is 0 or more, and its pitch under 90 degrees");
    for (const auto& [label, height] : options_.heights)
      require(height > 0, "the height of `{}` is not above zero", label);
    look_at({}, {});
  }

  bool look_at(const ImageView& left, const ImageView& right) {
    usable_ = false;
    if (!options_.calibration) return true;
    const Calibration& calibration = *options_.calibration;
    const bool sized = calibration.width > 0 && left.width > 0;
    const double scale = sized ? static_cast<double>(left.width) / calibration.width : 1;
    if (sized && calibration.height > 0 && std::abs(calibration.height * scale - left.height) > 1) return false;
    stereo_ = calibration.baseline > 0 && left.pixels != nullptr && right.pixels != nullptr;
    if (stereo_ &&
        (right.width != left.width || right.height != left.height || std::min(left.width, left.height) < 2)) {
      return false;
    }
    left_ = {stereo_ ? tasks::frame_of(left).image : left, scaled(calibration.left, scale)};
    right_ = {stereo_ ? tasks::frame_of(right).image : right, scaled(calibration.right, scale)};
    offset_ = right_.lens.rectified.cx - left_.lens.rectified.cx;

    // By default, from infinity to a distance of five baselines where the focal length is the frame's width.
    constexpr double kUsualDisparities = 256;
    const auto bounded = [](double pixels) {
      return static_cast<int>(std::clamp<double>(pixels, -kMostDisparities, kMostDisparities));
    };
    least_ = bounded(std::floor(-offset_) - 1);
    most_ = bounded(calibration.disparities > 0 ? calibration.disparities * scale
                                                : least_ + std::min(left.width / 5.0, kUsualDisparities));
    most_ = std::max(most_, least_);
    return usable_ = true;
  }

  std::optional<Distance> measure(const Rect& box, std::string_view label) {
    if (!usable_) return std::nullopt;
    if (stereo_) {
      if (const std::optional<Distance> distance = from_stereo(box)) return distance;
    }
    // A class with a height need not stand on the ground.
    if (const auto height = options_.heights.find(label); height != options_.heights.end())
      return from_size(box, height->second);
    return options_.camera_height > 0 ? from_ground(box) : std::nullopt;
  }

 private:
  /// The point at shares `x` and `y` of the box's size, in the rectified frame.
  [[nodiscard]] Point within_box(const Rect& box, double x, double y) const {
    return to_rectified(left_.lens, {box.left + x * box.width - 0.5, box.top + y * box.height - 0.5});
  }

  /// How far the ray through a point falls for each metre ahead.
  [[nodiscard]] double fall_of(Point point) const {
    const Pinhole& camera = left_.lens.rectified;
    const double angle = pitch_ + std::atan((point.y - camera.cy) / camera.fy);
    return std::abs(angle) < 90 * kDegree ? std::tan(angle) : NAN;
  }

  /// depth = f baseline / disparity
  std::optional<Distance> from_stereo(const Rect& whole_box) {
    const auto width = static_cast<float>(left_.image.width);
    const auto height = static_cast<float>(left_.image.height);
    const Rect box = intersection(whole_box, {0, 0, width, height});
    const auto left = static_cast<float>(within_box(box, 0, 0.5).x + 0.5);
    const auto top = static_cast<float>(within_box(box, 0.5, 0).y + 0.5);
    const Rect part{left, top, static_cast<float>(within_box(box, 1, 0.5).x + 0.5) - left,
                    static_cast<float>(within_box(box, 0.5, 1).y + 0.5) - top};
    // Near the rim of a fisheye, the rectified frame has no bounds.
    const bool bounded = std::abs(left) + std::abs(top) + part.width + part.height < 4 * (width + height);
    if (!(bounded && part.width > 0 && part.height > 0)) return std::nullopt;
    const std::optional<Disparity> match = matcher_.match(left_, right_, part, least_, most_);
    if (!match) return std::nullopt;

    const Pinhole& camera = left_.lens.rectified;
    const double disparity = match->pixels + offset_;
    const double depth = camera.fx * options_.calibration->baseline / disparity;
    const double below_axis = (within_box(box, 0.5, 0.5).y - camera.cy) / camera.fy;
    return distance_of(Method::Stereo, depth * (std::cos(pitch_) - below_axis * std::sin(pitch_)),
                       std::hypot(match->sigma, kDisparityNoise) / disparity, kDisparityBias / disparity);
  }

  /// height = distance (fall of the foot - fall of the head)
  [[nodiscard]] std::optional<Distance> from_size(const Rect& box, double height) const {
    if (!shows_whole_height(box, left_.image.height)) return std::nullopt;
    const double span = fall_of(within_box(box, 0.5, 1)) - fall_of(within_box(box, 0.5, 0));
    return distance_of(Method::Size, height / span, height_jitter(box.height), kHeightSpread);
  }

  /// camera's height = distance * fall of the foot
  [[nodiscard]] std::optional<Distance> from_ground(const Rect& box) const {
    if (reaches_bottom(box, left_.image.height)) return std::nullopt;
    const double fall = fall_of(within_box(box, 0.5, 1));
    const double share_per_radian = fall + 1 / fall;
    const double sway = std::hypot(edge_jitter(box.height) / left_.lens.raw.fy, kPitchSway);
    return distance_of(Method::Ground, options_.camera_height / fall, share_per_radian * sway,
                       share_per_radian * kSlope);
  }

  RangeOptions options_;
  double pitch_;
  bool usable_ = false;
  bool stereo_ = false;
  Eye left_;
  Eye right_;
  double offset_ = 0;  // What a point at infinity lacks of a disparity of zero: Middlebury's doffs.
  int least_ = 0;
  int most_ = 0;
  StereoMatcher matcher_;
};

RangeFinder::RangeFinder(RangeOptions options) : state_(std::make_unique<State>(std::move(options))) {}
RangeFinder::RangeFinder(RangeFinder&& other) noexcept = default;
RangeFinder& RangeFinder::operator=(RangeFinder&& other) noexcept = default;
RangeFinder::~RangeFinder() = default;

bool RangeFinder::look_at(const ImageView& left, const ImageView& right) { return state_->look_at(left, right); }

std::optional<Distance> RangeFinder::measure(const Rect& box, std::string_view label) {
  return state_->measure(box, label);
}

}  // namespace tercel
