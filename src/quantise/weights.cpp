// A filter's error is e^T C e, where e is the error of its weights and C the covariance of its inputs; the mean goes
// into the bias. So weights are rounded one after another, and each one's error is made up for, as far as C allows, by
// those that are still to come. That is the method of GPTQ (Frantar et al., 2022), on blocks of the terms.

#include "quantise/weights.hpp"

#include <Eigen/Cholesky>
#include <random>

#include "base/host_device.hpp"
#include "quantise/probe.hpp"

namespace tercel::quantise {
namespace {

using Eigen::Index;
using Matrix = Eigen::MatrixXf;
using Vector = Eigen::VectorXf;
using ByRows = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

constexpr int64_t kBlockTerms = 128;
constexpr int64_t kPatches = 50 * kBlockTerms;  ///< For each layer, over all the samples.
constexpr float kMostLevel = 127;

/// Windows of a layer's input at seeded places, in steps of the grid: a column for each, with all groups' terms.
Matrix sample_patches(const Layer& layer, const Grid& grid, const Tensor& input, int64_t most, std::mt19937& random) {
  const int64_t channels = grid.channels();
  const Shape shape = layer.dense ? Shape{input.size() / channels, channels, 1, 1} : input.shape();
  const Shape places = slide(layer.conv.window, shape, 1);
  const int64_t place_count = element_count(places);
  Matrix patches = Matrix::Zero(channels * layer.taps(), std::min(most, place_count));
  const WindowAxis& rows = layer.conv.window[0];
  const WindowAxis& columns = layer.conv.window[1];
  for (Index patch = 0; patch < patches.cols(); ++patch) {
    const int64_t place = patches.cols() == place_count ? patch : static_cast<int64_t>(random() % place_count);
    const float* image = input.data<float>() + place / (places[2] * places[3]) * channels * shape[2] * shape[3];
    for (int64_t tap = 0; tap < layer.taps(); ++tap) {
      const int64_t y = rows.source(place / places[3] % places[2], tap / columns.size);
      const int64_t x = columns.source(place % places[3], tap % columns.size);
      if (y < 0 || y >= shape[2] || x < 0 || x >= shape[3]) continue;
      for (int64_t c = 0; c < channels; ++c) {
        patches(c * layer.taps() + tap, patch) = image[(c * shape[2] + y) * shape[3] + x] / grid.steps[c];
      }
    }
  }
  return patches;
}

/// The first and second moments of a layer's terms, in steps of its grid.
class Moments {
 public:
  Moments(const Layer& layer, const Grid& grid)
      : zeros_(layer.terms() * layer.conv.groups), exact_sum_(Vector::Zero(zeros_.size())), rounded_sum_(exact_sum_) {
    for (Index term = 0; term < zeros_.size(); ++term) zeros_[term] = grid.zeros[term / layer.taps()];
    const int64_t size =
        layer.terms() <= kBlockTerms ? layer.terms() : std::max(kBlockTerms / layer.taps(), int64_t{1}) * layer.taps();
    for (int64_t group = 0; group < layer.conv.groups; ++group) {
      for (int64_t first = 0; first < layer.terms(); first += size) {
        const int64_t count = std::min(size, layer.terms() - first);
        blocks.push_back({group, first, group * layer.terms() + first, Matrix::Zero(count, count)});
      }
    }
  }

  void add(const Matrix& patches) {
    const Matrix rounded =
        ((patches.array().rint().colwise() + zeros_.array()).max(0).min(255).colwise() - zeros_.array());
    count_ += static_cast<float>(patches.cols());
    exact_sum_ += patches.rowwise().sum();
    rounded_sum_ += rounded.rowwise().sum();
    for (Block& block : blocks) {
      block.products.selfadjointView<Eigen::Lower>().rankUpdate(
          rounded.middleRows(block.first_of_all, block.products.rows()));
    }
  }

  struct Block {
    int64_t group;
    int64_t first;  ///< Among the terms of its group.
    int64_t first_of_all;
    Matrix products;  ///< The lower half.
  };
  std::vector<Block> blocks;

  [[nodiscard]] Vector exact_mean(const Block& block) const { return mean(exact_sum_, block); }
  [[nodiscard]] Vector rounded_mean(const Block& block) const { return mean(rounded_sum_, block); }

  /// About zero where no bias can take the mean. It is damped, since what the samples did not show may still happen,
  /// and the more so the fewer they are.
  [[nodiscard]] Matrix covariance(const Block& block, bool centred) const {
    Matrix result = block.products.selfadjointView<Eigen::Lower>();
    result /= count_;
    if (centred) result -= rounded_mean(block) * rounded_mean(block).transpose();
    const float doubt = 0.01F + static_cast<float>(result.rows()) / count_;
    result.diagonal().array() += doubt * result.diagonal().mean() + 1;
    return result;
  }

 private:
  [[nodiscard]] Vector mean(const Vector& sum, const Block& block) const {
    return sum.segment(block.first_of_all, block.products.rows()) / count_;
  }

  Vector zeros_;
  Vector exact_sum_;
  Vector rounded_sum_;
  float count_ = 0;
};

/// With C^-1 = L L^T, rounding term j leaves an error that column j of L spreads over the later terms.
void round_block(Matrix& levels, const Matrix& covariance) {
  const Index count = covariance.rows();
  const Matrix spread = Matrix(covariance.llt().solve(Matrix::Identity(count, count))).llt().matrixL();
  for (Index term = 0; term < count; ++term) {
    const Vector rounded = levels.col(term).array().rint().max(-kMostLevel).min(kMostLevel);
    const Vector error = (levels.col(term) - rounded) / spread(term, term);
    levels.col(term) = rounded;
    levels.rightCols(count - term - 1).noalias() -= error * spread.col(term).tail(count - term - 1).transpose();
  }
}

IntegerLayer round_layer(const Layer& layer, Grid grid, const Moments& moments) {
  IntegerLayer result{std::move(grid), Tensor(DataType::Int8, layer.weights.shape()), {}, layer.bias};
  const int64_t filters = layer.filters() / layer.conv.groups;
  ByRows exact = Eigen::Map<const ByRows>(layer.weights.data<float>(), layer.filters(), layer.terms());
  for (Index filter = 0; filter < exact.rows(); ++filter) {
    const float* steps = &result.grid.steps[filter / filters * layer.weights.shape()[1]];
    for (Index term = 0; term < exact.cols(); term += layer.taps())
      exact.row(filter).segment(term, layer.taps()) *= *steps++;
    exact.row(filter) /=
        result.steps.emplace_back(std::max(exact.row(filter).cwiseAbs().maxCoeff() / kMostLevel, 0x1p-100F));
  }
  Eigen::Map<Eigen::Matrix<int8_t, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>> all_levels(
      result.levels.data<int8_t>(), layer.filters(), layer.terms());
  for (const Moments::Block& block : moments.blocks) {
    const int64_t first_filter = block.group * filters;
    const Matrix wanted = exact.block(first_filter, block.first, filters, block.products.rows());
    Matrix levels = wanted;
    round_block(levels, moments.covariance(block, !layer.bias.empty()));
    all_levels.block(first_filter, block.first, filters, levels.cols()) = levels.cast<int8_t>();
    const Vector missing = wanted * moments.exact_mean(block) - levels * moments.rounded_mean(block);
    for (int64_t i = 0; i < filters && !layer.bias.empty(); ++i) {
      result.bias[first_filter + i] += missing[i] * result.steps[first_filter + i];
    }
  }
  return result;
}

}  // namespace

std::vector<IntegerLayer> round_weights(const Network& network, std::vector<Grid> grids, const Calibration& calibration,
                                        int threads) {
  Values inputs;
  std::vector<Moments> moments;
  for (const Layer& layer : network.layers) {
    moments.emplace_back(layer, grids[inputs.size()]);
    inputs.push_back(layer.input);
  }
  std::mt19937 random(0);
  const int64_t per_sample = ceil_div(kPatches, static_cast<int64_t>(calibration.count));
  probe(network.graph, inputs, calibration, threads, [&](size_t /*sample*/, std::span<const Tensor> tensors) {
    for (size_t i = 0; i < tensors.size(); ++i)
      moments[i].add(sample_patches(network.layers[i], grids[i], tensors[i], per_sample, random));
  });
  std::vector<IntegerLayer> layers;
  for (size_t i = 0; i < grids.size(); ++i)
    layers.push_back(round_layer(network.layers[i], std::move(grids[i]), moments[i]));
  return layers;
}

}  // namespace tercel::quantise
