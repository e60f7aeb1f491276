#pragma once

#include <vector>

#include "tercel/detection.hpp"

namespace tercel::tasks {

/// Removes each turned box that a better one of its class overlaps by more than `iou`. The boxes come best first.
/// As in Ultralytics, the overlap is ProbIoU, and a box that is removed still suppresses others.
void suppress_oriented(std::vector<Detection>& detections, float iou);

}  // namespace tercel::tasks
