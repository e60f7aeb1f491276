#include "ops/quantise.hpp"

#include <cmath>

#include "ops/support.hpp"

namespace tercel {
namespace {

Types converted(const Types& inputs, const Grid& grid, DataType from, DataType to) {
  expect_rank(only(inputs), 4);
  require(inputs[0].type == from && inputs[0].shape[1] == grid.channels(), "a grid of {} channels does not fit {}",
          grid.channels(), to_string(inputs[0]));
  return {{to, inputs[0].shape}};
}

/// output = function(input, step, zero)
template <typename From, typename To, typename Function>
void map_channels(const Evaluation& evaluation, const Grid& grid, const Function& function) {
  const AroundAxis image(evaluation.inputs[0].shape(), 1);
  const From* from = evaluation.inputs[0].data<From>();
  To* to = evaluation.outputs[0].data<To>();
  for (int64_t plane = 0; plane < image.outer * image.length; ++plane) {
    const float step = grid.steps[plane % image.length];
    const float zero = grid.zeros[plane % image.length];
    for (int64_t i = 0; i < image.inner; ++i) *to++ = static_cast<To>(function(*from++, step, zero));
  }
}

}  // namespace

Grid Grid::part(int64_t first, int64_t count, int64_t stride) const {
  Grid result;
  for (int64_t i = 0; i < count; ++i) {
    result.steps.push_back(steps[first + i * stride]);
    result.zeros.push_back(zeros[first + i * stride]);
  }
  return result;
}

void Grid::append(const Grid& other) {
  steps.insert(steps.end(), other.steps.begin(), other.steps.end());
  zeros.insert(zeros.end(), other.zeros.begin(), other.zeros.end());
}

std::string to_string(const Grid& grid) {
  return grid.empty() ? "" : fmt::format(" grid {:x}/{:x}", fingerprint(grid.steps), fingerprint(grid.zeros));
}

Types Quantise::infer(const Types& inputs) const { return converted(inputs, grid, DataType::Float32, DataType::UInt8); }

void Quantise::evaluate(const Evaluation& evaluation) const {
  map_channels<float, uint8_t>(evaluation, grid, [](float x, float step, float zero) {
    return std::fmin(std::fmax(std::nearbyint(x / step) + zero, 0.0F), 255.0F);
  });
}

Types Dequantise::infer(const Types& inputs) const {
  return converted(inputs, grid, DataType::UInt8, DataType::Float32);
}

void Dequantise::evaluate(const Evaluation& evaluation) const {
  map_channels<uint8_t, float>(evaluation, grid, [](float q, float step, float zero) { return (q - zero) * step; });
}

}  // namespace tercel
