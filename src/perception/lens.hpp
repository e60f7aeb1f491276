#pragma once

#include "tercel/distance.hpp"

namespace tercel::perception {

/// As in calibrations, the centre of the first pixel is at (0, 0). In a box it is at (0.5, 0.5).
struct Point {
  double x = 0;
  double y = 0;
};

/// Whether its raw frames are rectified ones.
bool is_ideal(const Lens& lens);

/// Between a frame's pixels and those of the rectified frame. A point that has no place there gives NaN.
Point to_rectified(const Lens& lens, Point raw);
Point to_raw(const Lens& lens, Point rectified);

/// For frames that are `factor` times as large.
Lens scaled(Lens lens, double factor);

}  // namespace tercel::perception
