#include "ops/conv.hpp"

#include <algorithm>
#include <array>

#include "ops/support.hpp"

namespace tercel {
namespace {

std::string describe(const Window& window, int64_t groups) {
  return to_string(window) + (groups == 1 ? "" : fmt::format(" groups {}", groups));
}

/// `leading` is what the weights' first two dimensions must be.
void check_weights(const Types& inputs, const Window& window, int64_t groups, int64_t filters, Shape leading) {
  for (const int64_t size : sizes_of(window)) leading.push_back(size);
  if (inputs[0].shape[1] % groups != 0 || filters % groups != 0 || inputs[1].shape != leading ||
      inputs[2] != TensorType{inputs[0].type, {filters}}) {
    fail("the weights {} and the bias {} do not fit the input {} in {} group(s)", to_string(inputs[1].shape),
         to_string(inputs[2].shape), to_string(inputs[0].shape), groups);
  }
}

void check_operands(const Types& inputs, const Window& window, int64_t groups) {
  expect_count(inputs, 3);
  expect_alike(inputs[0], inputs[1]);
  check_window(window, inputs[0].shape);
  require(groups >= 1 && groups <= inputs[0].shape[1], "{} channels do not form {} groups", inputs[0].shape[1], groups);
}

/// Both directions add weight * input to the output along each run; they differ in which side the window slides over.
template <bool kTransposed>
void convolve(const Evaluation& evaluation, const Window& window, int64_t groups) {
  const Shape& in = evaluation.inputs[0].shape();
  const Shape& out = evaluation.outputs[0].shape();
  const std::vector<double> input = values_of<double>(evaluation.inputs[0]);
  const std::vector<double> weights = values_of<double>(evaluation.inputs[1]);
  const std::vector<double> bias = values_of<double>(evaluation.inputs[2]);
  const auto taps = kTransposed ? tap_runs(window, out, in) : tap_runs(window, in, out);
  const int64_t stride = window.back().stride;
  const int64_t channels = in[1] / groups;
  const int64_t filters = out[1] / groups;
  const int64_t in_pixels = AroundAxis(in, 1).inner;
  const int64_t out_pixels = AroundAxis(out, 1).inner;

  std::vector<double> output(evaluation.outputs[0].size());
  for (int64_t plane = 0; plane < out[0] * out[1]; ++plane) {
    const int64_t filter = plane % out[1];
    double* sums = output.data() + plane * out_pixels;
    std::fill_n(sums, out_pixels, bias[filter]);
    for (int64_t c = 0; c < channels; ++c) {
      const int64_t channel = filter / filters * channels + c;
      const double* x = input.data() + (plane / out[1] * in[1] + channel) * in_pixels;
      const double* weight =
          weights.data() +
          (kTransposed ? channel * filters + filter % filters : filter * channels + c) * std::ssize(taps);
      for (const std::vector<TapRun>& runs : taps) {
        const double w = *weight++;
        for (const auto [place, pixel, count] : runs) {
          for (int64_t i = 0; i < count; ++i) {
            sums[kTransposed ? pixel + i * stride : place + i] += w * x[kTransposed ? place + i : pixel + i * stride];
          }
        }
      }
    }
  }
  store(evaluation.outputs[0], output);
}

}  // namespace

std::string Conv::attributes() const { return describe(window, groups); }

Types Conv::infer(const Types& inputs) const {
  check_operands(inputs, window, groups);
  const int64_t filters = inputs[1].shape[0];
  check_weights(inputs, window, groups, filters, {filters, inputs[0].shape[1] / groups});
  return {{inputs[0].type, slide(window, inputs[0].shape, filters)}};
}

void Conv::evaluate(const Evaluation& evaluation) const { convolve<false>(evaluation, window, groups); }

int64_t Conv::flops(const Types& inputs, const Types& outputs) {
  return 2 * outputs[0].size() * AroundAxis(inputs[1].shape, 0).inner;
}

std::string ConvTranspose::attributes() const { return describe(window, groups); }

Types ConvTranspose::infer(const Types& inputs) const {
  check_operands(inputs, window, groups);
  const auto& [type, input] = inputs[0];
  Shape output{input[0], inputs[1].shape[1] * groups};
  check_weights(inputs, window, groups, output[1], {input[1], inputs[1].shape[1]});
  for (const WindowAxis& axis : window) {
    output.push_back((input[output.size()] - 1) * axis.stride + axis.reach() - axis.pad_before - axis.pad_after);
  }
  return {{type, output}};
}

void ConvTranspose::evaluate(const Evaluation& evaluation) const { convolve<true>(evaluation, window, groups); }

int64_t ConvTranspose::flops(const Types& inputs, const Types& /*outputs*/) { return Conv::flops(inputs, inputs); }

std::string FusedConv::attributes() const {
  return fmt::format("{} {}{} {}{}{}{}{}", conv.attributes(), activation.name(), activation.attributes(), after.name(),
                     after.attributes(), to_string(Grid{filter_steps, input_zeros}), to_string(residual_grid),
                     to_string(output_grid));
}

Types FusedConv::infer(const Types& inputs) const {
  Types reals = inputs;
  if (is_integer()) reals.at(0) = Dequantise{{input_zeros, input_zeros}}.infer({inputs[0]})[0];
  if (!residual_grid.empty()) reals.at(3) = Dequantise{residual_grid}.infer({inputs[3]})[0];
  Types outputs = conv.infer({reals.begin(), reals.end() - (reals.size() == 4 ? 1 : 0)});
  if (reals.size() == 4 && reals[3] != outputs[0])
    fail("cannot add {} to {}", to_string(reals[3]), to_string(outputs[0]));
  return output_grid.empty() ? outputs : Quantise{output_grid}.infer(outputs);
}

void FusedConv::evaluate(const Evaluation& evaluation) const {
  const auto apply = []<typename... Operands>(const auto& op, const Operands&... operands) {
    return make_operator(op)->apply(std::array{operands...}).front();
  };
  const std::span<const Tensor> inputs = evaluation.inputs;
  Tensor x = inputs[0];
  Tensor weights = inputs[1];
  if (is_integer()) {
    x = apply(Dequantise{{std::vector<float>(input_zeros.size(), 1), input_zeros}}, x);
    weights = apply(Binary{BinaryKind::Mul}, weights, make_tensor({std::ssize(filter_steps), 1, 1, 1}, filter_steps));
  }
  Tensor y = apply(activation, apply(conv, x, weights, inputs[2]));
  if (inputs.size() == 4) {
    const Tensor residual = residual_grid.empty() ? inputs[3] : apply(Dequantise{residual_grid}, inputs[3]);
    y = apply(after, apply(Binary{BinaryKind::Add}, y, residual));
  }
  store(evaluation.outputs[0], output_grid.empty() ? y : apply(Quantise{output_grid}, y));
}

int64_t FusedConv::flops(const Types& inputs, const Types& outputs) { return Conv::flops(inputs, outputs); }

}  // namespace tercel
