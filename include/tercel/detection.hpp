#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace tercel {

/// In the pixels of the original image.
struct Rect {
  float left = 0;
  float top = 0;
  float width = 0;
  float height = 0;
};

struct Keypoint {
  float x = 0;
  float y = 0;
  float score = 1;
};

/// The pixels of the image that an object covers, within a rectangle around it.
struct Mask {
  int left = 0;
  int top = 0;
  int width = 0;
  int height = 0;
  std::span<const uint8_t> pixels;  ///< Row by row; 1 on the object and 0 beside it.
};

/// The label lasts as long as the detector, and keypoints and mask until its next frame.
struct Detection {
  int class_id = 0;
  std::string_view label;
  float score = 0;
  Rect box;
  float angle = 0;  ///< Of an oriented box: radians by which `box` is turned about its centre, clockwise on screen.
  std::span<const Keypoint> keypoints;  ///< From a pose model.
  Mask mask;                            ///< From a segmentation model.
};

}  // namespace tercel
