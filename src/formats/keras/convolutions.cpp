#include <algorithm>
#include <numeric>

#include "base/fail.hpp"
#include "formats/keras/translator.hpp"
#include "formats/transposed.hpp"

namespace tercel::keras {
namespace {

/// Keras has the window first, then [in][out], or [out][in] if transposed. ONNX has those two reversed, then the
/// window.
Tensor window_last(const Tensor& kernel) {
  Integers axes(kernel.shape().size());
  std::iota(axes.begin(), axes.end(), -2);
  axes[0] = std::ssize(axes) - 1;
  axes[1] = std::ssize(axes) - 2;
  return transposed(kernel, axes);
}

const Tensor& kernel_of(const Layer& layer, size_t index) { return weight_of(layer, index, layer.dimensions + 2); }

Integers window_of(const Tensor& kernel) { return {kernel.shape().begin(), kernel.shape().end() - 2}; }

/// Appends the bias, which is the layer's last array, if there is one.
std::vector<std::string> with_bias(Translator& to, const Layer& layer, std::vector<std::string> operands,
                                   int64_t size) {
  if (!layer.flag("use_bias", true)) return operands;
  const Tensor& bias = weight_of(layer, layer.weights.size() - 1, 1);
  require(bias.size() == size, "it has {} outputs but {} biases", size, bias.size());
  operands.push_back(to.weight(layer, "bias", [&] { return bias; }));
  return operands;
}

ModelBuilder::Attributes window_attributes(const Layer& layer, const Integers& window, int64_t groups) {
  const Integers strides = layer.sizes("strides");
  const Integers dilations = layer.sizes("dilation_rate");
  ModelBuilder::Attributes attributes{
      {"kernel_shape", window}, {"strides", strides}, {"dilations", dilations}, {"group", groups}};
  const std::string padding = layer.text("padding", "valid");
  require(padding == "valid" || padding == "same" || padding == "causal", "the padding '{}' is not supported", padding);
  if (padding == "valid" || element_count(window) == 1) return attributes;

  // Only with a stride does the padding depend on the input's size.
  if (padding == "same" && std::ranges::max(strides) > 1) {
    attributes["auto_pad"] = "SAME_UPPER";
    return attributes;
  }
  Integers pads(2 * window.size());
  for (size_t axis = 0; axis < window.size(); ++axis) {
    const int64_t total = (window[axis] - 1) * dilations[axis];
    pads[axis] = padding == "causal" ? total : total / 2;
    pads[axis + window.size()] = total - pads[axis];
  }
  attributes["pads"] = pads;
  return attributes;
}

/// The first array is [window][in][multiplier], and output channel `in * multiplier + m` comes from channel `in`.
Value convolve_each_channel(Translator& to, const Layer& layer, const Value& input, bool biased) {
  const Value x = to.planar(layer, input);
  const Tensor& kernel = kernel_of(layer, 0);
  const int64_t channels = kernel.shape()[layer.dimensions];
  const int64_t outputs = channels * kernel.shape().back();
  std::vector<std::string> operands{x.name, to.weight(layer, "depthwise_kernel", [&] {
                                      Shape shape = window_of(kernel);
                                      shape.insert(shape.end(), {1, outputs});
                                      return window_last(kernel.reshaped(shape));
                                    })};
  if (biased) operands = with_bias(to, layer, operands, outputs);
  return x.with(to.builder.add("Conv", operands, window_attributes(layer, window_of(kernel), channels)));
}

}  // namespace

Value dense(Translator& to, const Layer& layer, const Value& input) {
  const Value x = to.plain(input);
  const Tensor& kernel = weight_of(layer, 0, 2);
  const auto operands =
      with_bias(to, layer, {x.name, to.weight(layer, "kernel", [&] { return kernel; })}, kernel.shape()[1]);
  if (x.rank == 2) return activation(to, layer, x.with(to.builder.add("Gemm", operands)));
  const std::string product = to.builder.add("MatMul", {operands[0], operands[1]});
  return activation(to, layer, x.with(operands.size() == 2 ? product : to.builder.add("Add", {product, operands[2]})));
}

Value convolution(Translator& to, const Layer& layer, const Value& input) {
  const Value x = to.planar(layer, input);
  const Tensor& kernel = kernel_of(layer, 0);
  // Keras 1 kept a channels-first kernel as ONNX does.
  const bool as_onnx = layer.text("dim_ordering", "") == "th";
  const Shape& shape = kernel.shape();
  const Integers window = as_onnx ? Integers(shape.begin() + 2, shape.end()) : window_of(kernel);
  const Integers groups = layer.integers("groups");
  const std::string weights = to.weight(layer, "kernel", [&] { return as_onnx ? kernel : window_last(kernel); });
  const std::string y =
      to.builder.add("Conv", with_bias(to, layer, {x.name, weights}, as_onnx ? shape.front() : shape.back()),
                     window_attributes(layer, window, groups.empty() ? 1 : groups.front()));
  return activation(to, layer, x.with(y));
}

Value depthwise_convolution(Translator& to, const Layer& layer, const Value& input) {
  return activation(to, layer, convolve_each_channel(to, layer, input, true));
}

Value separable_convolution(Translator& to, const Layer& layer, const Value& input) {
  const Value x = convolve_each_channel(to, layer, input, false);
  const Tensor& kernel = kernel_of(layer, 1);
  const std::string weights = to.weight(layer, "pointwise_kernel", [&] { return window_last(kernel); });
  const std::string y = to.builder.add("Conv", with_bias(to, layer, {x.name, weights}, kernel.shape().back()),
                                       {{"kernel_shape", window_of(kernel)}});
  return activation(to, layer, x.with(y));
}

Value transposed_convolution(Translator& to, const Layer& layer, const Value& input) {
  const Value x = to.planar(layer, input);
  const Tensor& kernel = kernel_of(layer, 0);
  const Integers window = window_of(kernel);
  const Integers strides = layer.sizes("strides");
  const Integers dilations = layer.sizes("dilation_rate");
  Integers given = layer.integers("output_padding");
  if (given.size() == 1) given.resize(window.size(), Integers::value_type{given.front()});
  require(given.empty() || given.size() == window.size(), "output_padding must be {} numbers", window.size());
  const bool same = layer.text("padding", "valid") == "same";

  // Unpadded, the result has (in - 1) * stride + reach cells, of which Keras keeps (in - 1) * stride + kept. It is the
  // gradient of a convolution over those, whose padding says where they start.
  Integers pads(2 * window.size());
  Integers extra(window.size());
  for (size_t axis = 0; axis < window.size(); ++axis) {
    const int64_t reach = (window[axis] - 1) * dilations[axis] + 1;
    int64_t kept = same ? strides[axis] : std::max(reach, strides[axis]);
    if (!given.empty()) kept = (same ? reach % 2 : reach) + given[axis];
    pads[axis] = same ? std::max<int64_t>(reach - kept, 0) / 2 : 0;
    pads[axis + window.size()] = std::max<int64_t>(reach - kept - pads[axis], 0);
    extra[axis] = std::max<int64_t>(kept - reach, 0);
  }
  const std::string weights = to.weight(layer, "kernel", [&] { return window_last(kernel); });
  const std::string y =
      to.builder.add("ConvTranspose", with_bias(to, layer, {x.name, weights}, kernel.shape()[layer.dimensions]),
                     {{"kernel_shape", window},
                      {"strides", strides},
                      {"dilations", dilations},
                      {"pads", pads},
                      {"output_padding", extra}});
  return activation(to, layer, x.with(y));
}

}  // namespace tercel::keras
