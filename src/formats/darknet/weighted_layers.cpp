// The layers that take arrays from the .weights file.

#include <algorithm>
#include <cmath>

#include "base/fail.hpp"
#include "base/numbers.hpp"
#include "formats/darknet/network.hpp"
#include "formats/transposed.hpp"

namespace tercel::darknet {
namespace {

using Integers = ModelBuilder::Integers;

Tensor take(Network& network, const Section& section, const Shape& shape) {
  return section.flag("dontload") ? network.weights.zeros(shape) : network.weights.take(shape);
}

/// A matrix with a row for each output, which the file may hold with a column for each.
Tensor take_matrix(Network& network, const Section& section, const Shape& shape, bool by_columns) {
  if (!by_columns) return take(network, section, shape);
  const int64_t rows = shape.front();
  return transposed(network.weights.take({element_count(shape) / rows, rows}), {1, 0}).reshaped(shape);
}

std::vector<std::string> take_statistics(Network& network, const Section& section, int64_t channels) {
  ModelBuilder& builder = network.builder;
  if (section.flag("dontloadscales")) {  // They stay as Darknet initialises them.
    const std::string zeros = builder.constant(Tensor(DataType::Float32, {channels}));
    return {builder.affine(zeros, 1, 1), zeros, zeros};
  }
  return {builder.constant(take(network, section, {channels}), "scale"),
          builder.constant(take(network, section, {channels}), "mean"),
          builder.constant(take(network, section, {channels}), "variance")};
}

std::string normalize(Network& network, const std::string& x, const Parameters& parameters) {
  const std::vector<std::string>& statistics = parameters.statistics;
  return network.builder.add("BatchNormalization", {x, statistics[0], parameters.bias, statistics[1], statistics[2]},
                             {{"epsilon", network.epsilon}});
}

/// With batch normalisation, the bias is added after it.
std::vector<std::string> operands(const std::string& x, const Parameters& parameters) {
  if (parameters.statistics.empty()) return {x, parameters.weights, parameters.bias};
  return {x, parameters.weights};
}

Parameters convolution_parameters(Network& network, const Section& section, const Shape& shape) {
  if (section.options.contains("share_index")) {
    const auto shared = network.convolutions.find(network.index_of(section.integer("share_index", 0)));
    require(shared != network.convolutions.end() && shared->second.shape == shape,
            "share_index must name a convolution with {} weights", to_string(shape));
    return shared->second;
  }
  Parameters parameters{.shape = shape, .bias = network.builder.constant(take(network, section, {shape[0]}), "bias")};
  if (section.flag("batch_normalize") || section.flag("cbn")) {
    parameters.statistics = take_statistics(network, section, shape[0]);
  }
  const bool by_columns = section.flag("flipped") && !section.flag("dontload");
  parameters.weights = network.builder.constant(take_matrix(network, section, shape, by_columns), "weights");
  return parameters;
}

/// Scales each column, which holds one channel's weights for all sources, to sum to one.
void normalize_columns(Tensor& matrix, const std::string& kind) {
  if (kind == "none") return;
  require(kind == "relu" || kind == "avg_relu" || kind == "softmax", "weights_normalization={} is unknown", kind);
  const int64_t columns = matrix.shape()[1];
  auto* values = matrix.data<float>();
  for (int64_t column = 0; column < columns; ++column) {
    float largest = values[column];
    for (int64_t at = column; at < matrix.size(); at += columns) largest = std::max(largest, values[at]);
    float sum = 1e-4F;
    for (int64_t at = column; at < matrix.size(); at += columns) {
      values[at] = kind == "softmax" ? std::exp(values[at] - largest) : std::max(values[at], 0.001F);
      sum += values[at];
    }
    for (int64_t at = column; at < matrix.size(); at += columns) values[at] /= sum;
  }
}

/// Multiplies each term of a shortcut by its learnt weights, if it has any.
void weigh_terms(Network& network, const Section& section, std::vector<std::string>& terms) {
  const std::string type = section.text("weights_type", "none");
  if (type == "none") return;
  require(type == "per_feature" || type == "per_layer" || type == "per_channel", "weights_type={} is unknown", type);
  const int64_t columns = type == "per_channel" ? network.previous().channels : 1;
  Tensor matrix = network.weights.take({std::ssize(terms), columns}).clone();
  normalize_columns(matrix, section.text("weights_normalization", "none"));
  for (size_t row = 0; row < terms.size(); ++row) {
    const Tensor factors(DataType::Float32, {1, columns, 1, 1}, matrix.data<float>() + row * columns);
    terms[row] = network.builder.add("Mul", {terms[row], network.builder.constant(factors.clone(), "weights")});
  }
}

}  // namespace

Image add_convolution(Network& network, const Section& section) {
  section.refuse({"binary", "xnor", "antialiasing", "coordconv"});
  const Image& x = network.previous();
  const int64_t filters = section.positive("filters");
  const int64_t groups = section.positive("groups");
  const int64_t size = section.positive("size");
  const int64_t stride = section.positive("stride");
  const Integers strides{section.positive("stride_y", stride), section.positive("stride_x", stride)};
  const int64_t dilation = size == 1 ? 1 : section.positive("dilation");
  const int64_t padding = section.flag("pad") ? size / 2 : section.integer("padding", 0);
  require(x.channels % groups == 0 && filters % groups == 0, "{} groups do not divide {} channels and {} filters",
          groups, x.channels, filters);
  require(std::min(x.height, x.width) + 2 * padding >= size, "a kernel of {} does not fit its {} input", size,
          to_string(x.shape()));

  // The output has the size that it would have undilated, so the far border makes up the difference.
  const int64_t before = padding * dilation;
  const int64_t after = 2 * padding + (dilation - 1) * (size - 1) - before;
  require(before >= 0 && after >= 0, "padding={} is not supported with this size and dilation", padding);

  const Parameters parameters = convolution_parameters(network, section, {filters, x.channels / groups, size, size});
  network.convolutions.emplace(network.layers.size(), parameters);
  std::string y = network.builder.add("Conv", operands(x.value, parameters),
                                      {{"kernel_shape", Integers{size, size}},
                                       {"strides", strides},
                                       {"dilations", Integers{dilation, dilation}},
                                       {"pads", Integers{before, before, after, after}},
                                       {"group", groups}});
  if (!parameters.statistics.empty()) y = normalize(network, y, parameters);
  return {activate(network.builder, y, section, "logistic"), filters, (x.height + 2 * padding - size) / strides[0] + 1,
          (x.width + 2 * padding - size) / strides[1] + 1};
}

Image add_connected(Network& network, const Section& section) {
  ModelBuilder& builder = network.builder;
  const Image& x = network.previous();
  const int64_t outputs = section.positive("output");
  const bool by_columns = network.weights.transposes_connected() && !section.flag("dontload");
  Parameters parameters{.shape = {outputs, element_count(x.shape())}};
  parameters.bias = builder.constant(take(network, section, {outputs}), "bias");
  parameters.weights = builder.constant(take_matrix(network, section, parameters.shape, by_columns), "weights");
  if (section.flag("batch_normalize")) parameters.statistics = take_statistics(network, section, outputs);

  std::string y =
      builder.add("Gemm", operands(builder.add("Flatten", {x.value}), parameters), {{"transB", int64_t{1}}});
  y = builder.reshape(y, {0, outputs, 1, 1});
  if (!parameters.statistics.empty()) y = normalize(network, y, parameters);
  return {activate(builder, y, section, "logistic"), outputs, 1, 1};
}

Image add_batch_norm(Network& network, const Section& section) {
  const Image& x = network.previous();
  const Parameters parameters{.bias = network.builder.constant(take(network, section, {x.channels}), "bias"),
                              .statistics = take_statistics(network, section, x.channels)};
  return x.with(normalize(network, x.value, parameters));
}

Image add_shortcut(Network& network, const Section& section) {
  ModelBuilder& builder = network.builder;
  const Image& x = network.previous();
  std::vector<std::string> terms{x.value};
  for (const int64_t reference : section.integers("from")) {
    const Image& source = network.layer(reference);
    require(source.height == x.height && source.width == x.width, "cannot add {} to {}", to_string(source.shape()),
            to_string(x.shape()));
    // Only the channels that both have are summed.
    std::string term = source.value;
    if (source.channels > x.channels) term = builder.slice(term, 1, 0, x.channels);
    if (source.channels < x.channels) term = builder.pad(term, {0, 0, 0, 0, 0, x.channels - source.channels, 0, 0});
    terms.push_back(term);
  }
  require(terms.size() > 1, "from is missing");
  weigh_terms(network, section, terms);
  std::string sum = terms.front();
  for (size_t index = 1; index < terms.size(); ++index) sum = builder.add("Add", {sum, terms[index]});
  return x.with(activate(builder, sum, section, "linear"));
}

}  // namespace tercel::darknet
