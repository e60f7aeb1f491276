#include "ops/sample.hpp"

#include <algorithm>
#include <cmath>

#include "ops/resize.hpp"
#include "ops/support.hpp"

namespace tercel {
namespace {

/// A position in a row-major image, with its share of a sample.
using Term = std::pair<int64_t, double>;

/// Samples images at points given in pixels.
class Sampler {
 public:
  Sampler(const GridSample& mode, const Tensor& images, const Shape& output)
      : mode_(mode),
        shape_(images.shape()),
        in_(shape_, 1),
        out_(output, 1),
        input_(values_of<double>(images)),
        output_(element_count(output)) {}

  /// Fills every channel of one of the outputs' pixels. `point` has a coordinate per spatial axis, in their order.
  void sample(int64_t pixel, std::span<const double> point) {
    std::vector<Term> terms{{0, 1}};
    for (size_t axis = 0; axis < point.size(); ++axis) {
      std::vector<Term> extended;
      for (const auto& [position, weight] : axis_terms(point[axis], shape_[axis + 2])) {
        for (const Term& term : terms)
          extended.emplace_back(term.first * shape_[axis + 2] + position, term.second * weight);
      }
      terms = std::move(extended);
    }
    const int64_t first_pixel = pixel / out_.inner * in_.inner;
    for (int64_t channel = 0; channel < in_.length; ++channel) {
      const double* plane = input_.data() + in_.at(first_pixel, channel);
      for (const auto& [position, weight] : terms) output_[out_.at(pixel, channel)] += weight * plane[position];
    }
  }

  [[nodiscard]] int64_t pixels() const { return out_.lines(); }
  [[nodiscard]] const std::vector<double>& output() const { return output_; }

 private:
  /// Brings a coordinate inside the axis, unless the outside is zeros.
  [[nodiscard]] double confine(double x, int64_t size) const {
    if (mode_.outside == Outside::Zeros) return x;
    const auto last = static_cast<double>(size - 1);
    if (mode_.outside == Outside::Reflection && size > 1 && std::isfinite(x)) {
      const double low = mode_.align_corners ? 0 : -0.5;
      const double span = last - 2 * low;
      x = low + span - std::abs(std::fmod(std::abs(x - low), 2 * span) - span);
    }
    return std::clamp(x, 0.0, last);
  }

  [[nodiscard]] std::vector<Term> axis_terms(double x, int64_t size) const {
    if (std::isnan(x)) return {{0, x}};
    std::vector<Term> terms;
    const auto add = [&](double position, double weight) {
      if (position >= 0 && position < static_cast<double>(size))
        terms.emplace_back(static_cast<int64_t>(position), weight);
    };
    if (mode_.interpolation == Interpolation::Cubic) {
      for (const double tap : {-1, 0, 1, 2})
        add(confine(std::floor(x) + tap, size), cubic_weight(x - std::floor(x) - tap, -0.75));
      return terms;
    }
    x = confine(x, size);
    if (mode_.interpolation == Interpolation::Nearest) {
      add(std::nearbyint(x), 1);
    } else {
      add(std::floor(x), 1 - (x - std::floor(x)));
      add(std::floor(x) + 1, x - std::floor(x));
    }
    return terms;
  }

  GridSample mode_;
  Shape shape_;
  AroundAxis in_;
  AroundAxis out_;
  std::vector<double> input_;
  std::vector<double> output_;
};

}  // namespace

double grid_to_pixels(double coordinate, int64_t size, bool align_corners) {
  const double unit = (coordinate + 1) / 2;
  return align_corners ? unit * static_cast<double>(size - 1) : unit * static_cast<double>(size) - 0.5;
}

std::string GridSample::attributes() const {
  return fmt::format("mode {} outside {} aligned {}", static_cast<int>(interpolation), static_cast<int>(outside),
                     align_corners);
}

Types GridSample::infer(const Types& inputs) {
  expect_count(inputs, 2);
  for (const TensorType& input : inputs) expect_float(input);
  const auto& [type, image] = inputs[0];
  const Shape& grid = inputs[1].shape;
  if (image.size() < 3 || grid.size() != image.size() || grid[0] != image[0] || grid.back() != std::ssize(image) - 2 ||
      AroundAxis(image, 1).inner == 0) {
    fail("the grid {} does not fit the input {}", to_string(grid), to_string(image));
  }
  Shape shape{image[0], image[1]};
  shape.insert(shape.end(), grid.begin() + 1, grid.end() - 1);
  return {{type, shape}};
}

void GridSample::evaluate(const Evaluation& evaluation) const {
  const Shape& image = evaluation.inputs[0].shape();
  const std::vector<double> grid = values_of<double>(evaluation.inputs[1]);
  Sampler sampler(*this, evaluation.inputs[0], evaluation.outputs[0].shape());
  std::vector<double> point(image.size() - 2);
  auto coordinate = grid.begin();
  for (int64_t pixel = 0; pixel < sampler.pixels(); ++pixel) {
    for (size_t axis = point.size(); axis-- > 0;) {  // The grid gives x first.
      point[axis] = grid_to_pixels(*coordinate++, image[axis + 2], align_corners);
    }
    sampler.sample(pixel, point);
  }
  store(evaluation.outputs[0], sampler.output());
}

std::string Warp::attributes() const {
  return fmt::format("outside {} scale [{},{}]", static_cast<int>(outside), scale_x, scale_y);
}

Types Warp::infer(const Types& inputs) {
  expect_count(inputs, 2);
  expect_float(inputs[0]);
  expect_rank(inputs[0], 4);
  const auto& [type, shape] = inputs[0];
  if (inputs[1] != TensorType{type, {shape[0], 2, shape[2], shape[3]}}) {
    fail("the flow {} does not fit the features {}", to_string(inputs[1]), to_string(inputs[0]));
  }
  return {inputs[0]};
}

void Warp::evaluate(const Evaluation& evaluation) const {
  const Shape& shape = evaluation.inputs[0].shape();
  const std::vector<double> flow = values_of<double>(evaluation.inputs[1]);
  const AroundAxis vectors(evaluation.inputs[1].shape(), 1);
  Sampler sampler({.outside = outside}, evaluation.inputs[0], shape);
  for (int64_t pixel = 0; pixel < sampler.pixels(); ++pixel) {
    const int64_t y = pixel / shape[3] % shape[2];
    const int64_t x = pixel % shape[3];
    sampler.sample(pixel, std::array{static_cast<double>(y) + scale_y * flow[vectors.at(pixel, 1)],
                                     static_cast<double>(x) + scale_x * flow[vectors.at(pixel, 0)]});
  }
  store(evaluation.outputs[0], sampler.output());
}

}  // namespace tercel
