#include "quantise/ranges.hpp"

#include <Eigen/Core>
#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "base/fail.hpp"
#include "ops/movement.hpp"
#include "ops/views.hpp"
#include "quantise/probe.hpp"
#include "runtime/lowering.hpp"

namespace tercel::quantise {
namespace {

/// How far each channel reaches below and above zero: a row for each channel, a column for each sample.
struct Extremes {
  Eigen::ArrayXXf below;
  Eigen::ArrayXXf above;
};

/// Nothing that was seen is clipped: in a detector the outliers are the objects. There is even room beyond the highest
/// peak, by a share of its lead over the other samples' peaks.
constexpr float kHeadroom = 0.25F;
/// A channel that the samples hardly stirred gets at least this share of its tensor's median range.
constexpr float kLeastRange = 0.04F;

Grid grid_for(const Extremes& seen) {
  const Eigen::ArrayXf below = seen.below.rowwise().maxCoeff();
  const Eigen::ArrayXf above = seen.above.rowwise().maxCoeff();
  std::vector<float> spans(below.size());
  Eigen::Map<Eigen::ArrayXf>(spans.data(), below.size()) = below + above;
  std::ranges::nth_element(spans, spans.begin() + std::ssize(spans) / 2);
  const float least_span =
      std::max<float>({kLeastRange * spans[spans.size() / 2], 1e-4F * (below + above).maxCoeff(), 0x1p-60F});

  Grid grid;
  for (Eigen::Index channel = 0; channel < below.size(); ++channel) {
    const auto reach = [&](const Eigen::ArrayXXf& side) {
      std::vector<float> peaks(side.row(channel).begin(), side.row(channel).end());
      std::ranges::sort(peaks, std::greater());
      return peaks[0] + kHeadroom * (peaks[0] - peaks[peaks.size() / 4]);
    };
    const float low = reach(seen.below);
    const float step = std::max(low + reach(seen.above), least_span) / 255;
    grid.steps.push_back(step);
    grid.zeros.push_back(std::min(std::round(low / step), 255.0F));
  }
  return grid;
}

/// Follows an image's channels back to the values that computed them.
class Sources {
 public:
  void add(const Value* value) {
    if (!seen_.insert(value).second) return;
    if (!passes_channels_on(value)) return computed_.push_back(value);
    for (const Value* input : value->producer->inputs) add(input);
  }

  [[nodiscard]] const Values& computed() const { return computed_; }

  /// `known` starts with the grids of the computed values.
  static const Grid& grid_of(const Value* value, std::map<const Value*, Grid>& known) {
    if (const auto found = known.find(value); found != known.end()) return found->second;
    Grid grid;
    for (const Value* input : value->producer->inputs) grid.append(grid_of(input, known));
    if (const auto* slice = value->made_by<Slice>())
      grid = grid.part(slice->starts[1], value->shape[1], slice->steps[1]);
    for (const Grid once = grid; grid.channels() < value->shape[1];) grid.append(once);  // After a SpaceToDepth.
    return known[value] = std::move(grid);
  }

 private:
  static bool passes_channels_on(const Value* value) {
    if (value->producer == nullptr || value->rank() != 4) return false;
    const auto* concat = value->made_by<Concat>();
    return (concat != nullptr && concat->axis == 1) || value->made_by<Slice>() != nullptr ||
           value->made_by<SpaceToDepth>() != nullptr || lowering::keeps_channel_values(*value->producer);
  }

  std::set<const Value*> seen_;
  Values computed_;
};

void note(const Tensor& tensor, size_t sample, Extremes& extremes) {
  const int64_t channels = extremes.below.rows();
  const int64_t planes = channels == 1 ? 1 : tensor.shape()[0] * channels;
  const Eigen::Map<const Eigen::ArrayXXf> values(tensor.data<float>(), tensor.size() / planes, planes);
  require(std::isfinite(values.sum()), "the model computes an infinity or a NaN on calibration sample {}", sample + 1);
  for (int64_t plane = 0; plane < planes; ++plane) {
    float& below = extremes.below(plane % channels, static_cast<Eigen::Index>(sample));
    float& above = extremes.above(plane % channels, static_cast<Eigen::Index>(sample));
    below = std::max(below, -values.col(plane).minCoeff());
    above = std::max(above, values.col(plane).maxCoeff());
  }
}

}  // namespace

std::vector<Grid> choose_grids(const Network& network, const Calibration& calibration, int threads) {
  Sources sources;
  for (const Layer& layer : network.layers) {
    if (!layer.dense) sources.add(layer.input);
  }
  for (const Residual& residual : network.residuals) sources.add(residual.value);
  Values probed = sources.computed();
  std::vector<Extremes> extremes;
  const auto watch = [&](int64_t channels) {
    const Eigen::ArrayXXf zeros = Eigen::ArrayXXf::Zero(channels, static_cast<Eigen::Index>(calibration.count));
    extremes.push_back({zeros, zeros});
  };
  for (const Value* value : probed) watch(value->shape[1]);
  for (const Layer& layer : network.layers) {
    if (layer.dense) probed.push_back(layer.input), watch(1);
  }
  probe(network.graph, probed, calibration, threads, [&](size_t sample, std::span<const Tensor> tensors) {
    for (size_t i = 0; i < tensors.size(); ++i) note(tensors[i], sample, extremes[i]);
  });

  std::map<const Value*, Grid> known;
  auto next = extremes.begin();
  for (const Value* value : sources.computed()) known[value] = grid_for(*next++);
  std::vector<Grid> grids;
  for (const Layer& layer : network.layers) {
    grids.push_back(layer.dense ? grid_for(*next++).part(0, layer.terms(), 0) : Sources::grid_of(layer.input, known));
  }
  for (const Residual& residual : network.residuals) grids.push_back(Sources::grid_of(residual.value, known));
  return grids;
}

}  // namespace tercel::quantise
