#pragma once

#include <map>
#include <string>
#include <vector>

#include "formats/darknet/cfg.hpp"
#include "formats/darknet/weights.hpp"
#include "formats/model_builder.hpp"

namespace tercel::darknet {

/// A layer's result. Its height and width are those at the cfg's size: they serve checks, and never enter the nodes.
struct Image {
  std::string value;  ///< Empty for a head, whose result is not computed.
  int64_t channels = 0;
  int64_t height = 0;
  int64_t width = 0;

  [[nodiscard]] Shape shape() const { return {channels, height, width}; }
  [[nodiscard]] Image with(std::string other) const { return {std::move(other), channels, height, width}; }
};

/// The constants of a convolutional or connected layer.
struct Parameters {
  Shape shape;
  std::string weights;
  std::string bias;
  std::vector<std::string> statistics;  ///< Scale, mean and variance; empty without batch normalisation.
};

/// A network as far as it has been read.
struct Network {
  ModelBuilder builder;
  Weights weights;
  float epsilon = 1e-5F;  ///< Darknet's, in batch normalisation. OpenCV uses 1e-6.
  Image input;
  std::vector<Image> layers;
  std::map<size_t, Parameters> convolutions;  ///< By layer, for share_index.

  /// The layer that a cfg means: counted back from the current one if negative.
  [[nodiscard]] size_t index_of(int64_t reference) const;
  [[nodiscard]] const Image& layer(int64_t reference) const;
  [[nodiscard]] const Image& previous() const { return layers.empty() ? input : layer(-1); }
};

/// Adds the nodes of any layer but a head.
Image add_layer(Network& network, const Section& section);

Image add_convolution(Network& network, const Section& section);
Image add_connected(Network& network, const Section& section);
Image add_batch_norm(Network& network, const Section& section);
Image add_shortcut(Network& network, const Section& section);

/// Applies the section's `activation`.
std::string activate(ModelBuilder& builder, const std::string& x, const Section& section, std::string_view fallback);

}  // namespace tercel::darknet
