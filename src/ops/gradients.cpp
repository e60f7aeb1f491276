#include "ops/gradients.hpp"

#include <array>

#include "ops/matmul.hpp"
#include "ops/pool.hpp"
#include "ops/support.hpp"

namespace tercel {
namespace {

template <Primitive Op, typename... Operands>
Tensor applied(const Op& op, const Operands&... operands) {
  return make_operator(op)->apply(std::array{operands...}).front();
}

void expect_window_gradient(const Window& window, const Types& inputs, int64_t channels) {
  expect_float(inputs[0]);
  expect_rank(inputs[0], 4);
  check_window(window, inputs[0].shape);
  require(inputs[1] == TensorType{inputs[0].type, slide(window, inputs[0].shape, channels)},
          "the gradient {} does not fit the input {}", to_string(inputs[1]), to_string(inputs[0]));
}

}  // namespace

std::string Gate::attributes() const {
  return fmt::format("{} to {} else {}", slopes.low, slopes.high, slopes.outside);
}

Types Gate::infer(const Types& inputs) {
  expect_count(inputs, 2);
  expect_float(inputs[0]);
  require(inputs[0] == inputs[1], "cannot gate {} by {}", to_string(inputs[0]), to_string(inputs[1]));
  return {inputs[0]};
}

void Gate::evaluate(const Evaluation& evaluation) const {
  std::vector<double> gradient = values_of<double>(evaluation.inputs[0]);
  const std::vector<float> values = values_of<float>(evaluation.inputs[1]);
  for (size_t i = 0; i < values.size(); ++i) gradient[i] *= slopes.pass(1, values[i]);
  store(evaluation.outputs[0], gradient);
}

Types ConvWeightGradient::infer(const Types& inputs) const {
  expect_count(inputs, 2);
  expect_rank(inputs[1], 4);
  const int64_t filters = inputs[1].shape[1];
  expect_window_gradient(conv.window, inputs, filters);
  const auto& [type, input] = inputs[0];
  return {{type, {conv.window[0].size, conv.window[1].size, input[1] / conv.groups, filters}}, {type, {filters}}};
}

void ConvWeightGradient::evaluate(const Evaluation& evaluation) const {
  const Shape& in = evaluation.inputs[0].shape();
  const Shape& out = evaluation.inputs[1].shape();
  const std::vector<double> input = values_of<double>(evaluation.inputs[0]);
  const std::vector<double> gradient = values_of<double>(evaluation.inputs[1]);
  const auto taps = tap_runs(conv.window, in, out);
  const int64_t channels = in[1] / conv.groups;
  std::vector<double> weights(evaluation.outputs[0].size());
  std::vector<double> bias(out[1]);
  for (int64_t plane = 0; plane < out[0] * out[1]; ++plane) {
    const int64_t filter = plane % out[1];
    const std::span dy = std::span(gradient).subspan(plane * out[2] * out[3], out[2] * out[3]);
    for (const double term : dy) bias[filter] += term;
    for (int64_t c = 0; c < channels; ++c) {
      const int64_t channel = filter / (out[1] / conv.groups) * channels + c;
      const double* x = &input[(plane / out[1] * in[1] + channel) * in[2] * in[3]];
      for (int64_t tap = 0; tap < std::ssize(taps); ++tap) {
        double& sum = weights[(tap * channels + c) * out[1] + filter];
        for (const auto [place, pixel, count] : taps[tap]) {
          for (int64_t i = 0; i < count; ++i) sum += dy[place + i] * x[pixel + i * conv.window[1].stride];
        }
      }
    }
  }
  store(evaluation.outputs[0], weights);
  store(evaluation.outputs[1], bias);
}

int64_t ConvWeightGradient::flops(const Types& inputs, const Types& outputs) {
  return 2 * outputs[0].size() * (inputs[1].size() / inputs[1].shape[1]);
}

Types MaxPoolGradient::infer(const Types& inputs) const {
  expect_count(inputs, 2);
  expect_rank(inputs[0], 4);
  expect_window_gradient(window, inputs, inputs[0].shape[1]);
  return {inputs[0]};
}

void MaxPoolGradient::evaluate(const Evaluation& evaluation) const {
  const std::vector<int64_t> maxima = values_of<int64_t>(applied(MaxPoolIndices{window}, evaluation.inputs[0]));
  const std::vector<double> gradient = values_of<double>(evaluation.inputs[1]);
  std::vector<double> result(evaluation.inputs[0].size());
  for (size_t i = 0; i < maxima.size(); ++i) {
    if (maxima[i] >= 0) result[maxima[i]] += gradient[i];
  }
  store(evaluation.outputs[0], result);
}

Types GatedConvTranspose::infer(const Types& inputs) const {
  expect_count(inputs, 4);
  return Gate::infer({conv.infer({inputs.begin(), inputs.end() - 1}).front(), inputs[3]});
}

void GatedConvTranspose::evaluate(const Evaluation& evaluation) const {
  const std::span<const Tensor> in = evaluation.inputs;
  store(evaluation.outputs[0], applied(gate, applied(conv, in[0], in[1], in[2]), in[3]));
}

std::string Dense::attributes() const {
  return fmt::format("{}{} {}", activation.name(), activation.attributes(), gate ? gate->attributes() : "");
}

Types Dense::infer(const Types& inputs) const {
  expect_count(inputs, gate ? 4 : 3);
  expect_rank(inputs[0], 2);
  const TensorType product = MatMul::infer({inputs[0], inputs[1]}).front();
  require(inputs[2] == TensorType{product.type, {1, product.shape[1]}}, "the bias does not fit {}", to_string(product));
  return gate ? Gate::infer({product, inputs[3]}) : Types{product};
}

void Dense::evaluate(const Evaluation& evaluation) const {
  const std::span<const Tensor> in = evaluation.inputs;
  const Tensor y = applied(activation, applied(Binary{BinaryKind::Add}, applied(MatMul{}, in[0], in[1]), in[2]));
  store(evaluation.outputs[0], gate ? applied(*gate, y, in[3]) : y);
}

int64_t Dense::flops(const Types& inputs, const Types& outputs) { return MatMul::flops(inputs, outputs); }

}  // namespace tercel
