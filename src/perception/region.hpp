#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/fail.hpp"
#include "perception/lens.hpp"
#include "tercel/detection.hpp"

namespace tercel::perception {

/// A region of interest, from the numbers of Scene::region.
class Region {
 public:
  explicit Region(std::vector<double> numbers) {
    if (numbers.empty()) return;
    in_shares_ = std::ranges::all_of(numbers, [](double x) { return std::abs(x) <= 1; });
    if (numbers.size() == 4) {
      const auto [left, top] = Point{numbers[0], numbers[1]};
      const auto [right, bottom] = Point{left + numbers[2], top + numbers[3]};
      require(right > left && bottom > top, "a region's width and height are above zero");
      numbers = {left, top, right, top, right, bottom, left, bottom};
    }
    require(numbers.size() >= 6 && numbers.size() % 2 == 0,
            "a region is left, top, width and height, or the x and y of three corners or more");
    for (size_t at = 0; at < numbers.size(); at += 2) corners_.push_back({numbers[at], numbers[at + 1]});
  }

  void check_needs_no_frames() const {
    require(!in_shares_, "a region in shares of the frame needs frames; give it in pixels");
  }

  /// Whether the box stands in it. That is so if a ray from its foot crosses the outline an odd number of times.
  [[nodiscard]] bool holds(const Rect& box, int frame_width, int frame_height) const {
    if (corners_.empty()) return true;
    Point foot{box.left + box.width / 2.0, box.top + box.height - 0.5};
    if (frame_width == 0) check_needs_no_frames();
    if (in_shares_) foot = {foot.x / frame_width, foot.y / frame_height};
    bool inside = false;
    Point a = corners_.back();
    for (const Point& b : corners_) {
      if ((a.y > foot.y) != (b.y > foot.y) && foot.x < a.x + (foot.y - a.y) / (b.y - a.y) * (b.x - a.x))
        inside = !inside;
      a = b;
    }
    return inside;
  }

 private:
  std::vector<Point> corners_;
  bool in_shares_ = false;
};

}  // namespace tercel::perception
