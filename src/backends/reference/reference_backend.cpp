#include "backends/reference/reference_backend.hpp"

#include <chrono>
#include <unordered_map>

#include "base/fail.hpp"
#include "ops/support.hpp"

namespace tercel {
namespace {

/// A step for each node and a buffer for each value.
class ReferencePlan final : public Plan {
 public:
  explicit ReferencePlan(const Graph& graph) {
    schedule_.inputs = types_of(graph.inputs());
    schedule_.outputs = types_of(graph.outputs());
    std::unordered_map<const Value*, size_t> buffers;
    const auto views_of = [&](const Values& values, Buffer::Kind kind) {
      std::vector<View> views;
      for (const Value* value : values) {
        if (buffers.emplace(value, buffers.size()).second) {
          schedule_.buffers.push_back(
              {kind, value->size() * size_of(value->type), views.size(), 0, value->constant.value_or(Tensor())});
          last_steps_.emplace_back();
        }
        views.push_back({Strided::row_major(value->shape), buffers[value], value->type});
        last_steps_[buffers[value]] = schedule_.steps.size();
      }
      return views;
    };
    views_of(graph.inputs(), Buffer::Kind::Input);
    for (const Node* node : graph.nodes()) {
      schedule_.steps.push_back({.name = node->name,
                                 .stage = stage_of(*node),
                                 .op = node->op,
                                 .reads = views_of(node->inputs, Buffer::Kind::Constant),
                                 .writes = views_of(node->outputs, Buffer::Kind::Arena),
                                 .flops = node->flops(),
                                 .kernel = "plain"});
    }
    results_ = views_of(graph.outputs(), Buffer::Kind::Constant);
  }

  [[nodiscard]] const Schedule& schedule() const override { return schedule_; }
  [[nodiscard]] std::unique_ptr<Executor> instantiate(Lane& lane) const override;

  [[nodiscard]] const std::vector<View>& results() const { return results_; }
  [[nodiscard]] size_t last_step(const View& view) const { return last_steps_[view.buffer]; }

 private:
  Schedule schedule_;
  std::vector<View> results_;
  std::vector<size_t> last_steps_;
};

class ReferenceExecutor final : public Executor {
 public:
  explicit ReferenceExecutor(const ReferencePlan& plan) : plan_(plan) {
    for (const TensorType& output : plan.schedule().outputs) outputs_.emplace_back(output.type, output.shape);
  }

  std::span<const Tensor> run(std::span<const Tensor> inputs, const Frame& frame) override {
    Timing ignored;
    return time(inputs, frame, false, ignored);
  }

  std::span<const Tensor> time(std::span<const Tensor> inputs, const Frame& frame, bool each_step,
                               Timing& timing) override {
    const Schedule& schedule = plan_.schedule();
    std::vector<Tensor> values;
    for (const Buffer& buffer : schedule.buffers) {
      values.push_back(buffer.kind == Buffer::Kind::Input ? inputs[buffer.index] : buffer.constant);
    }
    for (size_t s = 0; s < schedule.steps.size(); ++s) {
      const auto start = std::chrono::steady_clock::now();
      run_step(s, values, frame);
      const std::chrono::duration<double, std::milli> elapsed = std::chrono::steady_clock::now() - start;
      timing.stage_ms.at(static_cast<size_t>(schedule.steps[s].stage)) += elapsed.count();
      if (each_step) timing.step_ms.push_back(elapsed.count());
    }
    for (size_t i = 0; i < outputs_.size(); ++i) store(outputs_[i], values[plan_.results()[i].buffer]);
    return outputs_;
  }

 private:
  void run_step(size_t index, std::vector<Tensor>& values, const Frame& frame) const {
    const Step& step = plan_.schedule().steps[index];
    std::vector<Tensor> operands;
    for (const View& read : step.reads) operands.push_back(values[read.buffer]);
    const std::vector<Tensor> results = within(step.name, [&] { return step.op->apply(operands, frame); });
    for (size_t i = 0; i < results.size(); ++i) values[step.writes[i].buffer] = results[i];
    for (const View& read : step.reads) {
      if (plan_.last_step(read) == index) values[read.buffer] = Tensor();
    }
  }

  const ReferencePlan& plan_;
  std::vector<Tensor> outputs_;
};

std::unique_ptr<Executor> ReferencePlan::instantiate(Lane& /*lane*/) const {
  return std::make_unique<ReferenceExecutor>(*this);
}

class ReferenceBackend final : public Backend {
 public:
  [[nodiscard]] std::string_view name() const override { return "reference"; }
  [[nodiscard]] bool accepts(const Node& /*node*/) const override { return true; }
  [[nodiscard]] std::unique_ptr<Plan> compile(Graph graph) const override {
    return std::make_unique<ReferencePlan>(graph);
  }
  [[nodiscard]] std::unique_ptr<Lane> make_lane() const override { return std::make_unique<Lane>(); }
};

}  // namespace

std::unique_ptr<Backend> make_reference_backend() { return std::make_unique<ReferenceBackend>(); }

}  // namespace tercel
