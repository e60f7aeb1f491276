#include "ops/image_to_tensor.hpp"

#include "ops/support.hpp"

namespace tercel {

std::string ImageToTensor::attributes() const {
  return fmt::format("scale {} offset {}", list(conversion.scale), list(conversion.offset));
}

Types ImageToTensor::infer(const Types& inputs) const {
  expect_count(inputs, 0);
  const Canvas& canvas = conversion.canvas;
  require(canvas.width > 0 && canvas.height > 0, "cannot fit a frame to {}x{} pixels", canvas.width, canvas.height);
  return {{DataType::Float32, {1, conversion.channels(), canvas.height, canvas.width}}};
}

void ImageToTensor::evaluate(const Evaluation& evaluation) const {
  const ImageView& image = evaluation.frame.image;
  const Placement place = conversion.canvas.place(image);
  auto* element = evaluation.outputs[0].data<float>();
  for (int channel = 0; channel < conversion.channels(); ++channel) {
    for (int y = 0; y < conversion.canvas.height; ++y) {
      for (int x = 0; x < conversion.canvas.width; ++x) *element++ = conversion.sample(image, place, y, x, channel);
    }
  }
}

}  // namespace tercel
