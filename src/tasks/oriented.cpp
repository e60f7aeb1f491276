#include "tasks/oriented.hpp"

#include <algorithm>
#include <cmath>

namespace tercel::tasks {
namespace {

/// The normal distribution with the mean and covariance of a box's area.
struct Gaussian {
  double x, y, xx, yy, xy;

  explicit Gaussian(const Detection& found)
      : x(found.box.left + found.box.width / 2), y(found.box.top + found.box.height / 2) {
    const double along = found.box.width * found.box.width / 12;
    const double across = found.box.height * found.box.height / 12;
    const double cos = std::cos(found.angle);
    const double sin = std::sin(found.angle);
    xx = along * cos * cos + across * sin * sin;
    yy = along * sin * sin + across * cos * cos;
    xy = (along - across) * cos * sin;
  }

  [[nodiscard]] double determinant() const { return xx * yy - xy * xy; }
};

/// 1 - sqrt(1 - exp(-B)), where B is the Bhattacharyya distance. With S the sum of the covariances and d the
/// difference of the means, B = d'S⁻¹d / 4 + ln(det S / (4 sqrt(det A det B))) / 2.
double probable_iou(const Gaussian& a, const Gaussian& b) {
  const double xx = a.xx + b.xx;
  const double yy = a.yy + b.yy;
  const double xy = a.xy + b.xy;
  const double dx = a.x - b.x;
  const double dy = a.y - b.y;
  const double determinant = xx * yy - xy * xy;
  const double distance = (yy * dx * dx + xx * dy * dy - 2 * xy * dx * dy) / (4 * determinant) +
                          std::log(determinant / (4 * std::sqrt(a.determinant() * b.determinant()))) / 2;
  return 1 - std::sqrt(1 - std::exp(-std::max(distance, 0.0)));
}

/// Such boxes have a ProbIoU below 1e-5.
bool far_apart(const Rect& a, const Rect& b) {
  const float reach = std::max(a.width, a.height) + std::max(b.width, b.height);
  return std::abs(a.left + a.width / 2 - b.left - b.width / 2) > 2 * reach ||
         std::abs(a.top + a.height / 2 - b.top - b.height / 2) > 2 * reach;
}

}  // namespace

void suppress_oriented(std::vector<Detection>& detections, float iou) {
  // Worst first, so that the better boxes are all still there.
  for (auto candidate = detections.end(); candidate != detections.begin();) {
    const Gaussian shape(*--candidate);
    const bool suppressed = std::any_of(detections.begin(), candidate, [&](const Detection& better) {
      return better.class_id == candidate->class_id && !far_apart(better.box, candidate->box) &&
             probable_iou(Gaussian(better), shape) > iou;
    });
    if (suppressed) candidate = detections.erase(candidate);
  }
}

}  // namespace tercel::tasks
