#include "backends/cpu/training/stepper.hpp"

#include "ops/support.hpp"

namespace tercel::cpu {
namespace {

class CpuStepper final : public Stepper {
 public:
  CpuStepper(std::unique_ptr<Plan> plan, std::unique_ptr<Lane> lane, size_t carried)
      : plan_(std::move(plan)),
        lane_(std::move(lane)),
        executor_(plan_->instantiate(*lane_)),
        first_state_(plan_->schedule().inputs.size() - carried),
        inputs_(first_state_) {
    for (const auto& [type, shape] : std::span(plan_->schedule().inputs).last(carried))
      inputs_.emplace_back(type, shape);
  }

  void step(std::span<const Tensor> inputs) override {
    std::ranges::copy(inputs, inputs_.begin());
    executor_->run(inputs_, {});
  }

  [[nodiscard]] Tensor read(size_t index) override { return inputs_.at(first_state_ + index).clone(); }
  void write(size_t index, const Tensor& value) override { store(inputs_.at(first_state_ + index), value); }

  Profile profile(std::span<const Tensor> inputs, int count) override {
    step(inputs);
    Timing timing;
    for (int run = 0; run < count; ++run) executor_->time(inputs_, {}, true, timing);
    Profile profile;
    for (const Step& step : plan_->schedule().steps) profile.steps.push_back({step});
    for (size_t i = 0; i < timing.step_ms.size(); ++i) {
      profile.steps[i % profile.steps.size()].milliseconds += timing.step_ms[i] / count;
      profile.milliseconds += timing.step_ms[i] / count;
    }
    return profile;
  }

 private:
  std::unique_ptr<Plan> plan_;
  std::unique_ptr<Lane> lane_;
  std::unique_ptr<Executor> executor_;
  size_t first_state_;
  std::vector<Tensor> inputs_;
};

}  // namespace

std::unique_ptr<Stepper> make_stepper(std::unique_ptr<Plan> plan, std::unique_ptr<Lane> lane, size_t carried) {
  return std::make_unique<CpuStepper>(std::move(plan), std::move(lane), carried);
}

}  // namespace tercel::cpu
