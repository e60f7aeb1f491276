#pragma once

#include <array>

#include "graph/frame.hpp"
#include "model/model.hpp"
#include "ops/image_math.hpp"

namespace tercel::tasks {

/// How a model wants its frames. A channel's value is (level - mean) / deviation, for levels from 0 to 255.
struct Preprocessing {
  Fit fit = Fit::Stretch;
  ChannelOrder order = ChannelOrder::Rgb;
  float fill = 0;
  std::array<float, 3> mean{0, 0, 0};
  std::array<float, 3> deviation{255, 255, 255};
  float crop_fraction = 1;
};

inline constexpr Preprocessing kImageNet{.mean = {123.675F, 116.28F, 103.53F}, .deviation = {58.395F, 57.12F, 57.375F}};

/// The input of a model that takes a frame.
struct ImageInput {
  TensorInfo tensor;
  bool channels_last = false;
  ImageConversion conversion;
};

/// The model with every dimension of its image settled, and its outputs' shapes to match. An open width and height
/// become those in its metadata, or else `usual_side`.
Model with_image_size(const Model& model, int64_t usual_side);

/// For a model whose image size is settled. Its settings "fit", "colour", "fill", "mean" and "std" override `usual`.
ImageInput image_input(const Model& model, const Preprocessing& usual);

/// `network`, fed from the frame and followed by `ending`, whose constants may stand for its other inputs.
Model::Body wrap(const ImageInput& input, Model::Body network, const Model::Body& ending);

/// Checks the caller's pixels.
Frame frame_of(ImageView image, float threshold = 0, float iou = 0);

}  // namespace tercel::tasks
