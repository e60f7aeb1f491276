#include "train/fpga_learner.hpp"

#include <algorithm>
#include <chrono>
#include <ranges>
#include <utility>

#include "backends/fpga/training/perceptron.hpp"
#include "base/fail.hpp"
#include "ops/training.hpp"
#include "standard/as_model.hpp"

namespace tercel::train {
namespace {

using namespace fpga::training;

constexpr std::string_view kLimit = "the FPGA's training core learns only a chain of dense layers with ReLUs between";

std::span<float> numbers_of(Tensor& tensor) { return {tensor.data<float>(), static_cast<size_t>(tensor.size())}; }
std::span<const float> numbers_of(const Tensor& tensor) {
  return {tensor.data<float>(), static_cast<size_t>(tensor.size())};
}

void check_recipe(const Recipe& recipe) {
  const auto& [adam, momentum, decay] = recipe.optimiser;
  require(recipe.batch == 1, "the FPGA's training core takes one example at a time, not --batch {}", recipe.batch);
  require(!adam && momentum == 0 && decay == 0,
          "the FPGA's training core has only plain SGD: no --optimiser adamw, --momentum or --weight-decay");
}

/// A training step, cut where the core takes over.
struct Division {
  std::vector<DenseLayer> layers;
  std::vector<size_t> parameters;  ///< The lesson's, in the core's order.
  Graph preparation;               ///< batch -> (the first layer's inputs, the targets)
};

/// Names the first layer with parameters that is not the core's or, if that is dense, what comes between it and the
/// rest.
void check_all_learn_in(const Node* chain, const Values& parameters) {
  for (const Value* value : parameters) {
    const auto uses = chain != nullptr ? std::ranges::count(chain->inputs, value) : 0;
    if (uses == 1 && value->users.size() == 1) continue;
    require(!value->users.empty(), "{}, and the model has weights that its result does not need", kLimit);
    const Node* node = *value->users.begin();
    require(uses == 0, "{}: {}, and this one's weights are shared", node->name, kLimit);
    while ((is_data_movement(*node) || node->as<Perceptron>() != nullptr) && !node->output()->users.empty())
      node = *node->output()->users.rbegin();
    fail("{}: {}, not {}", node->name, kLimit, node->op->name());
  }
}

Division divide(const Lesson& lesson) {
  const auto& [task, parameters, recipe] = lesson;
  Graph graph;
  std::vector<Expr> batch;
  for (const TensorType& type : task.batch_types(Split::Training, 1)) batch.emplace_back(graph, graph.input(type));
  const Expr dropout_key(graph, graph.input({DataType::Float32, {}}));
  std::vector<Expr> values;
  for (const Tensor& value : values_in(task.model(), parameters))
    values.emplace_back(graph, graph.input(type_of(value)));
  const Values learnt(values.begin(), values.end());
  Network network(task.model(), parameters, values, dropout_key);
  graph.set_outputs({task.assess(Split::Training, batch, network).losses});
  simplify(graph);
  fuse_perceptrons(graph, [&](const Value* value) { return std::ranges::contains(learnt, value); });

  const Node* loss = graph.outputs().front()->producer;
  const bool classifies = loss->as<CrossEntropy>() != nullptr;
  const Node* chain = classifies && loss->inputs[0]->made_by<Perceptron>() ? loss->inputs[0]->producer : nullptr;
  check_all_learn_in(chain, learnt);
  Division division{chain->as<Perceptron>()->layers};
  for (const Value* operand : chain->inputs | std::views::drop(1))
    division.parameters.push_back(std::ranges::find(learnt, operand) - learnt.begin());

  graph.set_outputs({chain->inputs[0], loss->inputs[1]});
  if (const auto& users = dropout_key->users; !users.empty())
    fail("{}: {}, not Dropout", (*users.begin())->name, kLimit);
  division.preparation = graph.extract({batch.begin(), batch.end()}, graph.nodes(), graph.outputs());
  return division;
}

/// The core runs the layers in both directions, and between those the processor takes the softmax and the loss.
class FpgaLearner final : public Learner {
 public:
  FpgaLearner(const Lesson& lesson, const Division& division, const Target& host, std::shared_ptr<fpga::Driver> driver)
      : order_(division.parameters),
        network_(std::move(driver), division.layers),
        preparation_(
            std::make_shared<Program>(std::make_shared<Model::Body>(as_model(division.preparation).body), host)) {
    for (const Tensor& value : values_in(lesson.task.model(), lesson.parameters)) types_.push_back(type_of(value));
    const Shape classes{1, division.layers.back().outputs};
    loss_operands_[0] = Tensor(DataType::Float32, classes);
    loss_results_ = {Tensor(DataType::Float32, {1, 1}), Tensor(DataType::Float32, classes)};
  }

  void step(std::span<const Tensor> batch, const StepNumbers& numbers) override {
    const std::span<const Tensor> example = preparation_.run(batch);
    forward_cycles_ += network_.forward(numbers_of(example[0]), numbers_of(loss_operands_[0]));
    loss_operands_[1] = example[1];
    CrossEntropy::evaluate({loss_operands_, loss_results_});
    loss_ += *loss_results_[0].data<float>();
    backward_cycles_ += network_.backward(numbers_of(loss_results_[1]), numbers.rate);
    ++steps_;
  }

  double take_loss() override { return std::exchange(loss_, 0); }

  /// With SGD's velocities as zeros, so that a checkpoint can go on on any device.
  [[nodiscard]] std::vector<Tensor> state() override {
    std::vector<Tensor> state;
    for (int half = 0; half < 2; ++half) {
      for (const auto& [type, shape] : types_) state.emplace_back(type, shape);
    }
    for (size_t i = 0; i < order_.size(); ++i) network_.read_parameter(i, numbers_of(state[order_[i]]));
    return state;
  }

  void set_state(std::span<const Tensor> state) override {
    for (size_t i = 0; i < order_.size(); ++i) network_.write_parameter(i, numbers_of(state[order_[i]]));
  }

  Stepper::Profile profile(std::span<const Tensor> batch, const StepNumbers& numbers, int count) override {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < count; ++i) step(batch, numbers);
    return {std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count() / count};
  }

  void describe(report::Document& document) const override {
    if (forward_cycles_ == 0) return;
    document.figures.emplace_back("forward_cycles", static_cast<int64_t>(forward_cycles_ / steps_));
    document.figures.emplace_back("backward_cycles", static_cast<int64_t>(backward_cycles_ / steps_));
  }

 private:
  std::vector<size_t> order_;
  Types types_;
  DenseNetwork network_;
  Runner preparation_;
  std::array<Tensor, 2> loss_operands_;  ///< The logits and the targets.
  std::array<Tensor, 2> loss_results_;   ///< The loss and its gradient.
  double loss_ = 0;
  uint64_t steps_ = 0;
  uint64_t forward_cycles_ = 0;
  uint64_t backward_cycles_ = 0;
};

}  // namespace

Recipe recipe_for_fpga(Recipe usual) {
  // A step for each example learns as much in half the epochs.
  usual.steps = ceil_div(usual.steps * usual.batch, int64_t{2});
  usual.batch = 1;
  usual.optimiser = {.adam = false, .momentum = 0};
  usual.rate *= 5;
  return usual;
}

std::unique_ptr<Learner> make_fpga_learner(const Lesson& lesson, const Target& host, const BuildOptions& options,
                                           const FloatFormat& format) {
  const Division division = divide(lesson);
  check_recipe(lesson.recipe);
  return std::make_unique<FpgaLearner>(lesson, division, host,
                                       open_core(options.device, format, fpga::BoardOptions::from(options.settings)));
}

}  // namespace tercel::train
