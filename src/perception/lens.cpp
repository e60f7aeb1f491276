#include "perception/lens.hpp"

#include <cmath>

namespace tercel::perception {
namespace {

constexpr Point kNowhere{NAN, NAN};

/// Between pixels and the plane at a depth of 1.
Point normalised(const Pinhole& camera, Point p) {
  return {(p.x - camera.cx) / camera.fx, (p.y - camera.cy) / camera.fy};
}
Point projected(const Pinhole& camera, Point p) { return {p.x * camera.fx + camera.cx, p.y * camera.fy + camera.cy}; }

Point turned(const std::array<double, 9>& rotation, Point p, bool back) {
  const auto row = [&](int i) {
    const auto at = [&](int j) { return back ? rotation[3 * j + i] : rotation[3 * i + j]; };
    return at(0) * p.x + at(1) * p.y + at(2);
  };
  return row(2) > 0 ? Point{row(0) / row(2), row(1) / row(2)} : kNowhere;
}

/// Brown and Conrady's model with OpenCV's additions, or Kannala and Brandt's for a fisheye.
Point distorted(const Lens& lens, Point p) {
  const auto& [k1, k2, p1, p2, k3, k4, k5, k6, s1, s2, s3, s4] = lens.distortion;
  const double rr = p.x * p.x + p.y * p.y;
  if (lens.fisheye) {
    const double angle = std::atan(std::sqrt(rr));
    const double aa = angle * angle;
    const auto& k = lens.distortion;
    const double scale = rr > 0 ? angle * (1 + aa * (k[0] + aa * (k[1] + aa * (k[2] + aa * k[3])))) / std::sqrt(rr) : 1;
    return {p.x * scale, p.y * scale};
  }
  const double radial = (1 + rr * (k1 + rr * (k2 + rr * k3))) / (1 + rr * (k4 + rr * (k5 + rr * k6)));
  return {p.x * radial + 2 * p1 * p.x * p.y + p2 * (rr + 2 * p.x * p.x) + rr * (s1 + rr * s2),
          p.y * radial + p1 * (rr + 2 * p.y * p.y) + 2 * p2 * p.x * p.y + rr * (s3 + rr * s4)};
}

/// By Newton's method.
Point undistorted(const Lens& lens, Point target) {
  constexpr int kSteps = 20;
  constexpr double kSmall = 1e-7;
  Point p = target;
  for (int step = 0; step < kSteps; ++step) {
    const Point here = distorted(lens, p);
    const Point error{target.x - here.x, target.y - here.y};
    if (std::abs(error.x) + std::abs(error.y) < kSmall) return p;
    const auto slope = [&](double dx, double dy) {
      const Point there = distorted(lens, {p.x + dx, p.y + dy});
      return Point{(there.x - here.x) / kSmall, (there.y - here.y) / kSmall};
    };
    const Point by_x = slope(kSmall, 0);
    const Point by_y = slope(0, kSmall);
    const double determinant = by_x.x * by_y.y - by_y.x * by_x.y;
    if (!(determinant > 0)) break;  // The model folds back on itself here.
    p.x += (by_y.y * error.x - by_y.x * error.y) / determinant;
    p.y += (by_x.x * error.y - by_x.y * error.x) / determinant;
  }
  return kNowhere;
}

}  // namespace

bool is_ideal(const Lens& lens) { return lens == Lens{lens.raw}; }

Point to_rectified(const Lens& lens, Point raw) {
  return projected(lens.rectified, turned(lens.rotation, undistorted(lens, normalised(lens.raw, raw)), /*back=*/false));
}

Point to_raw(const Lens& lens, Point rectified) {
  return projected(lens.raw,
                   distorted(lens, turned(lens.rotation, normalised(lens.rectified, rectified), /*back=*/true)));
}

Lens scaled(Lens lens, double factor) {
  for (Pinhole* camera : {&lens.raw, &lens.rectified}) {
    *camera = {camera->fx * factor, camera->fy * factor, (camera->cx + 0.5) * factor - 0.5,
               (camera->cy + 0.5) * factor - 0.5};
  }
  return lens;
}

}  // namespace tercel::perception
