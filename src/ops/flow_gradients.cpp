#include "ops/flow_gradients.hpp"

#include <cstdlib>

#include "ops/cost_volume.hpp"
#include "ops/support.hpp"
#include "ops/warp_math.hpp"
#include "ops/window.hpp"

namespace tercel {

std::string CostVolumeGradient::attributes() const {
  return fmt::format("radius {} by the {}", radius, by_second ? "second" : "first");
}

Types CostVolumeGradient::infer(const Types& inputs) const {
  expect_count(inputs, 2);
  require(CostVolume{radius}.infer({inputs[0], inputs[0]}).front() == inputs[1], "{} is no cost volume of {}",
          to_string(inputs[1]), to_string(inputs[0]));
  return {inputs[0]};
}

void CostVolumeGradient::evaluate(const Evaluation& evaluation) const {
  const Shape& shape = evaluation.inputs[0].shape();
  const std::vector<double> other = values_of<double>(evaluation.inputs[0]);
  const std::vector<double> gradient = values_of<double>(evaluation.inputs[1]);
  const auto shifts = tap_runs(Window(2, WindowAxis::centred(radius)), shape, shape);
  const auto [images, channels, pixels] = AroundAxis(shape, 1);
  std::vector<double> result(other.size());
  for (int64_t plane = 0; plane < images * channels; ++plane) {
    for (int64_t shift = 0; shift < std::ssize(shifts); ++shift) {
      for (const auto [place, pixel, count] : shifts[shift]) {
        const double* dy = &gradient[(plane / channels * std::ssize(shifts) + shift) * pixels + place];
        const double* from = &other[plane * pixels + (by_second ? place : pixel)];
        double* to = &result[plane * pixels + (by_second ? pixel : place)];
        for (int64_t i = 0; i < count; ++i) to[i] += dy[i] * from[i];
      }
    }
  }
  for (double& sum : result) sum /= static_cast<double>(channels);
  store(evaluation.outputs[0], result);
}

int64_t CostVolumeGradient::flops(const Types& inputs, const Types& /*outputs*/) {
  return 2 * inputs[1].size() * inputs[0].shape[1];
}

std::string WarpGradient::attributes() const { return warp.attributes() + (by_flow ? " by the flow" : ""); }

Types WarpGradient::infer(const Types& inputs) const {
  expect_count(inputs, 3);
  require(Warp::infer({inputs[0], inputs[1]}).front() == inputs[2], "{} is no warp of {}", to_string(inputs[2]),
          to_string(inputs[0]));
  return {inputs[by_flow ? 1 : 0]};
}

void WarpGradient::evaluate(const Evaluation& evaluation) const {
  const Shape& shape = evaluation.inputs[0].shape();
  const std::vector<double> features = values_of<double>(evaluation.inputs[0]);
  const std::vector<double> flow = values_of<double>(evaluation.inputs[1]);
  const std::vector<double> gradient = values_of<double>(evaluation.inputs[2]);
  const AroundAxis image(shape, 1);
  const AroundAxis vectors(evaluation.inputs[1].shape(), 1);
  const bool border = warp.outside == Outside::Border;
  std::vector<double> result(evaluation.outputs[0].size());
  for (int64_t pixel = 0; pixel < image.lines(); ++pixel) {
    const WarpTaps<double> x(pixel % shape[3], flow[vectors.at(pixel, 0)], warp.scale_x, shape[3], border);
    const WarpTaps<double> y(pixel / shape[3] % shape[2], flow[vectors.at(pixel, 1)], warp.scale_y, shape[2], border);
    for (int corner = 0; corner < 4; ++corner) {
      const auto [down, across] = std::div(corner, 2);
      const int64_t row = y.first + down;
      const int64_t column = x.first + across;
      if (row < 0 || row >= shape[2] || column < 0 || column >= shape[3]) continue;
      const int64_t source = image.at(pixel / image.inner * image.inner + row * shape[3] + column, 0);
      const int64_t own = image.at(pixel, 0);
      double agreement = 0;
      for (int64_t channel = 0; channel < image.length * image.inner; channel += image.inner) {
        agreement += gradient[own + channel] * features[source + channel];
        if (!by_flow) result[source + channel] += gradient[own + channel] * y.weight(down) * x.weight(across);
      }
      if (!by_flow) continue;
      result[vectors.at(pixel, 0)] += agreement * y.weight(down) * x.weight_slope(across);
      result[vectors.at(pixel, 1)] += agreement * y.weight_slope(down) * x.weight(across);
    }
  }
  store(evaluation.outputs[0], result);
}

}  // namespace tercel
