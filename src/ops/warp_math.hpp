#pragma once

#include <cmath>

#include "ops/unary_math.hpp"

namespace tercel {

/// The two neighbours between which a warp samples one axis. They may lie outside the image, where all is zero.
template <typename Real>
struct WarpTaps {
  int first = -2;
  Real fraction = 0;
  Real slope = 0;  ///< Of the position, by the flow.

  TERCEL_HOST_DEVICE WarpTaps(int own, Real flow, Real scale, int size, bool border) {
    const Real wanted = own + scale * flow;
    const Real position = border ? clip<Real>(wanted, 0, size - 1) : clip<Real>(wanted, -2, size + 1);
    if (std::isnan(position)) return;
    first = static_cast<int>(std::floor(position));
    fraction = position - first;
    slope = position == wanted && (!border || first < size - 1) ? scale : 0;
  }

  [[nodiscard]] TERCEL_HOST_DEVICE Real weight(int tap) const { return tap == 0 ? 1 - fraction : fraction; }
  [[nodiscard]] TERCEL_HOST_DEVICE Real weight_slope(int tap) const { return tap == 0 ? -slope : slope; }
};

}  // namespace tercel
