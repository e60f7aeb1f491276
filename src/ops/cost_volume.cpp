#include "ops/cost_volume.hpp"

#include "ops/support.hpp"
#include "ops/window.hpp"

namespace tercel {

std::string CostVolume::attributes() const {
  return fmt::format("radius {} {}{}", radius, activation.name(), activation.attributes());
}

Types CostVolume::infer(const Types& inputs) const {
  expect_count(inputs, 2);
  expect_float(inputs[0]);
  expect_rank(inputs[0], 4);
  if (inputs[0] != inputs[1]) fail("cannot correlate {} with {}", to_string(inputs[0]), to_string(inputs[1]));
  TensorType output = inputs[0];
  output.shape[1] = (2 * radius + 1) * (2 * radius + 1);
  return {output};
}

void CostVolume::evaluate(const Evaluation& evaluation) const {
  const Shape& shape = evaluation.inputs[0].shape();
  const std::vector<double> first = values_of<double>(evaluation.inputs[0]);
  const std::vector<double> second = values_of<double>(evaluation.inputs[1]);
  const auto shifts = tap_runs(Window(2, WindowAxis::centred(radius)), shape, shape);
  const auto [images, channels, pixels] = AroundAxis(shape, 1);

  std::vector<double> costs(evaluation.outputs[0].size());
  for (int64_t plane = 0; plane < images * channels; ++plane) {
    const double* a = first.data() + plane * pixels;
    const double* b = second.data() + plane * pixels;
    for (int64_t shift = 0; shift < std::ssize(shifts); ++shift) {
      double* sums = costs.data() + (plane / channels * std::ssize(shifts) + shift) * pixels;
      for (const auto [place, pixel, count] : shifts[shift]) {
        for (int64_t i = 0; i < count; ++i) sums[place + i] += a[place + i] * b[pixel + i];
      }
    }
  }
  for (double& cost : costs) cost /= static_cast<double>(channels);
  store(evaluation.outputs[0], costs);
  activation.evaluate({evaluation.outputs, evaluation.outputs});
}

int64_t CostVolume::flops(const Types& inputs, const Types& outputs) {
  return 2 * outputs[0].size() * inputs[0].shape[1];
}

}  // namespace tercel
