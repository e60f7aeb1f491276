#include "ops/render_pair.hpp"

#include "ops/scene_math.hpp"
#include "ops/support.hpp"

namespace tercel {

std::string RenderPair::attributes() const { return fmt::format("{}x{}", height, width); }

Types RenderPair::infer(const Types& inputs) const {
  expect_count(inputs, 2);
  expect_rank(inputs[0], 2);
  expect_rank(inputs[1], 4);
  constexpr int64_t kSide = scene::Textures::kSide;
  const int64_t count = inputs[0].shape[0];
  require(inputs[0] == TensorType{DataType::Float32, {count, scene::kSceneFloats}} &&
              inputs[1] == TensorType{DataType::UInt8, {inputs[1].shape[0], kSide, kSide, 4}},
          "the scenes or their textures are malformed");
  const auto image = [&](int64_t channels) { return TensorType{DataType::Float32, {count, channels, height, width}}; };
  return {image(3), image(3), image(2)};
}

void RenderPair::evaluate(const Evaluation& evaluation) const {
  const scene::Textures textures{evaluation.inputs[1].data<uint32_t>()};
  const int64_t pixels = height * width;
  for (int64_t image = 0; image < evaluation.inputs[0].shape()[0]; ++image) {
    const scene::Scene& own = evaluation.inputs[0].data<scene::Scene>()[image];
    float* const flow = evaluation.outputs[2].data<float>() + image * 2 * pixels;
    for (const int frame : {1, 0}) {
      float* const colours = evaluation.outputs[frame].data<float>() + image * 3 * pixels;
      for (int64_t pixel = 0; pixel < pixels; ++pixel) {
        const scene::Sight sight = own.look(pixel % width, pixel / width, frame, textures);
        for (int channel = 0; channel < 3; ++channel) colours[channel * pixels + pixel] = sight.colour[channel];
        flow[pixel] = sight.flow.x;
        flow[pixels + pixel] = sight.flow.y;
      }
    }
  }
}

}  // namespace tercel
