#pragma once

#include "model/model.hpp"

// DetectBoxes in ONNX's standard operators, for other runtimes. Boxes are x1, y1, x2, y2 in the network's pixels.
namespace tercel::cli {

/// The detector, ending in `boxes` [1,N,4] and `scores` [1,N,classes].
Model with_decoding(const Model& detector);

/// The detector, ending in `detections` [K,6]: a box, its score and its class, best first.
Model with_nms(const Model& detector, float threshold, float iou);

}  // namespace tercel::cli
