#include "quantise/quantise.hpp"

#include <algorithm>
#include <cmath>

#include "base/fail.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "engine/engine_state.hpp"
#include "ops/support.hpp"
#include "quantise/qdq.hpp"
#include "quantise/ranges.hpp"
#include "quantise/sensitivity.hpp"

namespace tercel::quantise {
namespace {

/// Measures how far a variant of a model is from the original at its heads.
class Judge {
 public:
  Judge(const Model::Body& original, const Network& network, const Calibration& calibration, size_t samples,
        int threads)
      : heads_(network.heads), threads_(threads) {
    for (size_t i = 0; i < samples; ++i) inputs_.push_back(calibration.inputs(i * calibration.count / samples));
    expected_ = answers(original);
  }

  /// The mean over the heads of the squared error, relative to the variance about each channel's mean.
  [[nodiscard]] double error_of(const Model::Body& variant) const {
    const Answers actual = answers(variant);
    double total = 0;
    for (size_t head = 0; head < heads_.size(); ++head) {
      const Shape& shape = expected_[0][head].shape();
      const AroundAxis layout(shape, shape.size() == 4 ? 1 : shape.size() - 1);
      std::vector<double> sums(layout.length);
      double squares = 0;
      double error = 0;
      for (size_t sample = 0; sample < inputs_.size(); ++sample) {
        const float* wanted = expected_[sample][head].data<float>();
        const float* got = actual[sample][head].data<float>();
        for (int64_t line = 0; line < layout.outer * layout.length; ++line) {
          double& sum = sums[line % layout.length];
          for (int64_t i = 0; i < layout.inner; ++i, ++wanted, ++got) {
            sum += *wanted;
            squares += double{*wanted} * *wanted;
            error += double{*got - *wanted} * (*got - *wanted);
          }
        }
      }
      double variance = squares;
      for (const double sum : sums) variance -= sum * sum / static_cast<double>(layout.lines() * inputs_.size());
      total += error / std::max({variance, 1e-4 * squares, 1e-30});
    }
    return total / static_cast<double>(heads_.size());
  }

 private:
  using Answers = std::vector<std::vector<Tensor>>;

  [[nodiscard]] Answers answers(const Model::Body& body) const {
    const Engine engine = make_engine({ending_in(body, heads_)}, {.threads = threads_});
    Answers all;
    for (const std::vector<Tensor>& inputs : inputs_) all.push_back(engine.run(inputs));
    return all;
  }

  std::vector<std::string> heads_;
  int threads_;
  Answers inputs_;
  Answers expected_;
};

/// The search gets a fixed amount of arithmetic, not of time, so that its result repeats.
std::vector<bool> search(const Model::Body& body, const Network& network, std::span<const IntegerLayer> integers,
                         std::span<const Grid> residuals, const Calibration& calibration, int threads,
                         double least_share) {
  constexpr int64_t kBudget = 4'000'000'000'000;
  constexpr int64_t kPerWeight = 3000;  // What compiling costs, as multiplications.
  constexpr int64_t kPerElement = 100;  // And what loading or storing an element does.
  std::vector<LayerCost> costs;
  int64_t weights = 0;
  auto allowance = static_cast<int64_t>(-least_share * static_cast<double>(network.multiplications));
  for (const Layer& layer : network.layers) {
    costs.push_back(
        {layer.multiplications,
         layer.multiplications + kPerElement * (layer.input->size() + layer.multiplications / layer.terms())});
    allowance += layer.multiplications;
    weights += layer.weights.size();
  }
  if (least_share >= 1) return std::vector<bool>(costs.size(), true);
  log::info("looking for fragile layers");
  const int64_t samples =
      std::min<int64_t>(std::clamp<int64_t>(kBudget / 100 / network.multiplications, 2, 24), calibration.count);
  const int64_t trials =
      std::clamp<int64_t>(kBudget / (samples * network.multiplications + kPerWeight * weights), 1, 200);
  const Judge judge(body, network, calibration, samples, threads);
  return choose_layers(costs, allowance, static_cast<int>(trials), [&](const std::vector<bool>& chosen) {
    const double error = judge.error_of(with_qdq(body, network, integers, residuals, chosen));
    log::debug("{} layers in int8 from number {} on give an error of {:.2g}", std::ranges::count(chosen, true),
               std::ranges::find(chosen, true) - chosen.begin(), std::sqrt(error));
    return error;
  });
}

}  // namespace

bool is_quantised(const Model::Body& body) {
  return std::ranges::any_of(body.nodes, [](const Model::Node& node) {
    return node.type == "QuantizeLinear" || node.type == "DynamicQuantizeLinear" || node.type.starts_with("QLinear");
  });
}

Model to_int8(const Model& model, const Calibration& calibration, int threads, const Int8Rules& rules) {
  const std::vector<Tensor> first = calibration.inputs(0);
  Types inputs(first.size());
  std::ranges::transform(first, inputs.begin(), type_of);
  static_cast<void>(make_engine(model, {.threads = threads}).run(first));  // That checks the inputs against the model.
  const Network network(model.body, inputs, rules.byte_residuals);
  require(!network.layers.empty(), "the model has no convolution or dense layer to quantise");

  log::info("calibrating {} layers on {} samples", network.layers.size(), calibration.count);
  std::vector<Grid> grids = choose_grids(network, calibration, threads);
  const std::vector<Grid> residuals(grids.begin() + std::ssize(network.layers), grids.end());
  grids.resize(network.layers.size());
  log::info("rounding the weights");
  const std::vector<IntegerLayer> integers = round_weights(network, std::move(grids), calibration, threads);
  const std::vector<bool> chosen =
      search(model.body, network, integers, residuals, calibration, threads, rules.least_share);

  int64_t narrow = 0;
  std::vector<std::string> wide;
  for (size_t i = 0; i < chosen.size(); ++i) {
    narrow += chosen[i] ? network.layers[i].multiplications : 0;
    if (!chosen[i]) wide.push_back(name_of(model.body.nodes[network.layers[i].node]));
  }
  log::info("{:.1f}% of the multiplications are in int8; left wider: {}",
            100 * static_cast<double>(narrow) / static_cast<double>(network.multiplications),
            wide.empty() ? "no layer" : join(wide, ", "));
  return {with_qdq(model.body, network, integers, residuals, chosen), model.metadata};
}

}  // namespace tercel::quantise
