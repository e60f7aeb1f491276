#include <array>
#include <numbers>
#include <opencv2/imgproc.hpp>

#include "media/opencv/parts.hpp"

namespace tercel::media {
namespace {

constexpr float kVisibleKeypoint = 0.5F;
constexpr int kFont = cv::FONT_HERSHEY_SIMPLEX;

/// Light colours, under which black text stays legible. Steps of the golden angle keep neighbouring classes apart.
cv::Scalar colour_of(int class_id) {
  cv::Mat3f colour(1, 1, cv::Vec3f(std::fmod(100 + 137.5F * static_cast<float>(class_id), 360.0F), 0.65F, 255));
  cv::cvtColor(colour, colour, cv::COLOR_HSV2BGR);
  return {colour(0)[0], colour(0)[1], colour(0)[2]};
}

void tint(cv::Mat& canvas, const Mask& mask, const cv::Scalar& colour) {
  if (mask.pixels.empty()) return;
  const cv::Mat covered(mask.height, mask.width, CV_8U, const_cast<uint8_t*>(mask.pixels.data()));
  cv::Mat area = canvas(cv::Rect(mask.left, mask.top, mask.width, mask.height));
  cv::Mat(area * 0.5 + colour * 0.5).copyTo(area, covered);
}

/// Returns the topmost corner.
cv::Point outline(cv::Mat& canvas, const Detection& found, const cv::Scalar& colour, int thickness) {
  const Rect& box = found.box;
  const cv::RotatedRect shape({box.left + box.width / 2, box.top + box.height / 2}, {box.width, box.height},
                              found.angle * 180 / std::numbers::pi_v<float>);
  std::array<cv::Point2f, 4> exact;
  shape.points(exact.data());
  const std::vector<cv::Point> corners(exact.begin(), exact.end());
  cv::polylines(canvas, corners, /*isClosed=*/true, colour, thickness, cv::LINE_AA);
  return std::ranges::min(corners, {}, [](cv::Point corner) { return std::pair(corner.y, corner.x); });
}

void caption(cv::Mat& canvas, const Detection& found, cv::Point corner, const cv::Scalar& colour, int thickness) {
  // OpenCV's font has only ASCII.
  const bool printable = std::ranges::all_of(found.label, [](char c) { return c >= ' ' && c <= '~'; });
  const std::string text =
      fmt::format("{} {:.2f}", printable ? std::string(found.label) : std::to_string(found.class_id), found.score);
  const double scale = thickness / 4.0;
  int descent = 0;
  const cv::Size size = cv::getTextSize(text, kFont, scale, thickness / 2, &descent);
  cv::Rect plate(corner, size + cv::Size(2 * thickness, descent + thickness));
  plate.x = std::max(0, std::min(plate.x, canvas.cols - plate.width));
  plate.y = std::max(0, plate.y - plate.height);
  cv::rectangle(canvas, plate, colour, cv::FILLED);
  cv::putText(canvas, text, plate.tl() + cv::Point(thickness, thickness + size.height), kFont, scale, {0, 0, 0},
              thickness / 2, cv::LINE_AA);
}

}  // namespace

void draw_detections(cv::Mat canvas, std::span<const Detection> detections) {
  const int thickness = std::max(2, (canvas.cols + canvas.rows) / 700);
  // The best come first, and are drawn last so that they lie on top.
  for (size_t index = detections.size(); index-- > 0;) {
    const Detection& found = detections[index];
    const cv::Scalar colour = colour_of(found.class_id);
    tint(canvas, found.mask, colour);
    for (const Keypoint& point : found.keypoints) {
      if (point.score < kVisibleKeypoint) continue;
      cv::circle(canvas, cv::Point2f(point.x, point.y), 2 * thickness, colour, cv::FILLED, cv::LINE_AA);
    }
    caption(canvas, found, outline(canvas, found, colour, thickness), colour, thickness);
  }
}

}  // namespace tercel::media
