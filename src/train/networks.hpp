#pragma once

#include <array>
#include <map>
#include <string>
#include <vector>

#include "formats/model_builder.hpp"
#include "ops/window.hpp"
#include "train/random.hpp"

/// The built-in networks, with seeded weights and an open batch size.
namespace tercel::train {

/// Adds layers whose weights keep the size of a signal that passes through them and a ReLU.
class LayerBuilder : public ModelBuilder {
 public:
  LayerBuilder(Model::Body& body, uint64_t seed) : ModelBuilder(body), random_(seed, Random::Use::Weights) {}

  /// `gain` scales the weights.
  std::string dense(const std::string& x, int64_t inputs, int64_t outputs, bool bias = true, float gain = 1);
  std::string conv(const std::string& x, int64_t inputs, int64_t outputs, const WindowAxis& window, float gain = 1);
  /// Doubles an image's size.
  std::string transposed_conv(const std::string& x, int64_t inputs, int64_t outputs, float gain = 1);

  /// From now on, the layers that are added have the weights of those that were added first under this name, in order.
  void share(const std::string& name);

 private:
  /// A bias has no terms.
  std::string parameter(const Shape& shape, int64_t terms = 0, float gain = 1);

  Random random_;
  std::map<std::string, std::vector<std::string>> shared_;
  std::vector<std::string>* parameters_ = &shared_[""];
  size_t used_ = 0;
};

/// Uniform, with the variance 2 gain² / terms.
Tensor initial_weights(const Shape& shape, int64_t terms, float gain, Random& random);

/// 784-256-256-10 on levels from 0 to 1.
Model digits_network(uint64_t seed);

enum class PilotVariant : uint8_t { Classic, Linear, Categorical };

/// `crop` has the pixels cut from the top, the bottom, the left and the right.
Model pilot_network(PilotVariant variant, const std::array<int64_t, 4>& crop, uint64_t seed);

}  // namespace tercel::train
