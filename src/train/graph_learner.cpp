#include <algorithm>
#include <cstddef>
#include <cstring>
#include <numeric>

#include "base/fail.hpp"
#include "base/log.hpp"
#include "base/numbers.hpp"
#include "ops/training.hpp"
#include "standard/as_model.hpp"
#include "train/differentiate.hpp"
#include "train/learner.hpp"
#include "train/loader.hpp"

namespace tercel::train {
namespace {

/// (batch..., numbers, state...) -> state, which is the losses so far, the parameters, and the optimiser's averages.
Graph step_graph(const Lesson& lesson, bool scales_loss) {
  const auto& [task, parameters, recipe] = lesson;
  Graph graph;
  const auto input = [&](const TensorType& type) { return Expr(graph, graph.input(type)); };
  std::vector<Expr> batch;
  for (const TensorType& type : task.batch_types(Split::Training, recipe.batch)) batch.push_back(input(type));
  const Expr numbers = input({DataType::Float32, {kStepNumbers}});
  const auto number = [&](size_t offset) { return numbers.select(0, static_cast<int64_t>(offset / sizeof(float))); };
  const Expr losses_so_far = input({DataType::Float32, {recipe.batch, 1}});
  std::vector<Expr> values;
  for (const Tensor& value : values_in(task.model(), parameters)) values.push_back(input(type_of(value)));

  // The forward pass is simplified first, so that what is differentiated are the operators that it recognises.
  Network network(task.model(), parameters, values, number(offsetof(StepNumbers, key)));
  graph.set_name("input");
  Values state{task.assess(Split::Training, batch, network).losses};
  state.insert(state.end(), network.values().begin(), network.values().end());
  graph.set_outputs(state);
  simplify(graph);
  state = graph.outputs();

  const Expr losses(graph, state.front());
  const std::vector<Expr> gradients =
      differentiate(losses, scales_loss ? number(offsetof(StepNumbers, loss_scale)) : losses.scalar(1),
                    {values.begin(), values.end()});
  graph.set_name("loss");
  state.front() = losses_so_far + losses;
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (parameters[i].kind == Parameter::Kind::Statistic) continue;
    Update update{recipe.optimiser};
    if (parameters[i].kind == Parameter::Kind::Offset) update.rule.decay = 0;
    Values operands{numbers, gradients[i], values[i]};
    for (size_t average = 0; average < update.averages(); ++average)
      operands.push_back(input({values[i].type(), values[i].shape()}));
    graph.set_name(parameters[i].name);
    const Values updated = graph.add_node(make_operator(update), operands);
    state[1 + i] = updated.front();
    state.insert(state.end(), updated.begin() + 1, updated.end());
  }
  graph.set_outputs(state);
  remove_detachments(graph);
  simplify(graph);
  return graph;
}

/// The forward pass is rounded, and the gradients pass through the rounding as if it were not there.
void emulate_forward(Graph& graph, Emulation emulation) {
  for (const Node* node : graph.nodes()) {
    if (node->name.ends_with(kGradientSuffix)) emulation.exceptions[node->name] = std::nullopt;
  }
  emulate(graph, emulation);
}

/// For the reference device, and for a graph that is divided among devices: the state passes through the host.
class HostStepper final : public Stepper {
 public:
  HostStepper(const Graph& graph, const Backends& backends)
      : runner_(std::make_shared<Program>(std::make_shared<Model::Body>(as_model(graph).body), Target{backends})) {
    for (const Value* output : graph.outputs()) state_.emplace_back(output->type, output->shape);
  }

  void step(std::span<const Tensor> inputs) override {
    std::vector<Tensor> all(inputs.begin(), inputs.end());
    all.insert(all.end(), state_.begin(), state_.end());
    state_ = copies_of(runner_.run(all));
  }
  [[nodiscard]] Tensor read(size_t index) override { return state_.at(index); }
  void write(size_t index, const Tensor& value) override { state_.at(index) = value; }
  Profile profile(std::span<const Tensor> /*inputs*/, int /*count*/) override {
    fail("a step can be profiled only where one device keeps all of it");
  }

 private:
  Runner runner_;
  std::vector<Tensor> state_;
};

class GraphLearner final : public Learner {
 public:
  GraphLearner(const Lesson& lesson, const Target& target, bool half) : backends_(target.backends) {
    const Backend& device = *backends_.front();
    const auto* stepping = dynamic_cast<const Stepping*>(&device);
    Graph graph = step_graph(lesson, half);
    if (target.emulation) emulate_forward(graph, *target.emulation);
    for (const Node* node : graph.nodes()) {
      if (stepping == nullptr || is_data_movement(*node) || device.accepts(*node)) continue;
      require(!half, "{}: {} has no {} kernel, so this model cannot be trained in half", node->name, node->op->name(),
              device.name());
      log::warning("{}: {} has no {} kernel, so the weights pass through the host at each step", node->name,
                   node->op->name(), device.name());
      stepping = nullptr;
    }
    scales_loss_ = half;
    state_size_ = graph.outputs().size() - 1;
    stepper_ = stepping != nullptr ? stepping->make_stepper(std::move(graph))
                                   : std::make_unique<HostStepper>(graph, backends_);
    numbers_ = allocate_batch(Types(2, {DataType::Float32, {kStepNumbers}}), device);
  }

  void step(std::span<const Tensor> batch, const StepNumbers& numbers) override {
    stepper_->step(inputs(batch, numbers));
  }

  double take_loss() override {
    const Tensor losses = stepper_->read(0);
    stepper_->write(0, Tensor(losses.type(), losses.shape()));
    return std::accumulate(losses.data<float>(), losses.data<float>() + losses.size(), 0.0);
  }

  [[nodiscard]] bool scales_loss() const override { return scales_loss_; }
  bool take_overflow() override { return stepper_->take_overflow(); }

  [[nodiscard]] std::vector<Tensor> state() override {
    std::vector<Tensor> state;
    while (state.size() < state_size_) state.push_back(stepper_->read(1 + state.size()));
    return state;
  }

  void set_state(std::span<const Tensor> state) override {
    for (size_t i = 0; i < state.size(); ++i) stepper_->write(1 + i, state[i]);
  }

  Stepper::Profile profile(std::span<const Tensor> batch, const StepNumbers& numbers, int count) override {
    return stepper_->profile(inputs(batch, numbers), count);
  }

 private:
  std::span<const Tensor> inputs(std::span<const Tensor> batch, const StepNumbers& numbers) {
    std::swap(numbers_[0], numbers_[1]);  // The device may still be reading the last ones.
    std::memcpy(numbers_[0].data(), &numbers, sizeof numbers);
    inputs_.resize(batch.size() + 1);
    *std::ranges::copy(batch, inputs_.begin()).out = numbers_[0];
    return inputs_;
  }

  Backends backends_;
  std::vector<Tensor> numbers_;
  std::vector<Tensor> inputs_;
  std::unique_ptr<Stepper> stepper_;
  size_t state_size_ = 0;
  bool scales_loss_ = false;
};

}  // namespace

std::unique_ptr<Learner> make_graph_learner(const Lesson& lesson, const Target& target, bool half) {
  return std::make_unique<GraphLearner>(lesson, target, half);
}

}  // namespace tercel::train
