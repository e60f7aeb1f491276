#include "backends/cuda/training/stepper.hpp"

#include <algorithm>

#include "backends/cuda/plan.hpp"

namespace tercel::cuda {
namespace {

class CudaStepper final : public Stepper {
 public:
  CudaStepper(Schedule schedule, size_t carried, const Target& target)
      : plan_(std::move(schedule), target),
        workspace_(plan_.make_workspace()),
        graph_(plan_.graph(workspace_)),
        first_state_(plan_.schedule().inputs.size() - carried),
        staging_(allocate_on_device(offset_of(first_state_))) {
    const size_t bytes = offset_of(first_state_ + carried);
    check(cudaMemsetAsync(workspace_.input(0), 0, bytes, stream_.get()), "clearing memory");
    check(cudaMemsetAsync(staging_.get(), 0, offset_of(first_state_), uploads_.get()), "clearing memory");
  }

  ~CudaStepper() override {
    cudaStreamSynchronize(uploads_.get());
    cudaStreamSynchronize(stream_.get());
  }

  /// The inputs travel to a staging area while the step before runs.
  void step(std::span<const Tensor> inputs) override {
    uploads_.wait();
    for (size_t i = 0; i < inputs.size(); ++i) {
      uploads_.copy(staging_.get() + offset_of(i), inputs[i].data(), inputs[i].byte_size());
    }
    fence_.order(uploads_.get(), stream_.get());
    stream_.copy(workspace_.input(0), staging_.get(), offset_of(first_state_));
    fence_.order(stream_.get(), uploads_.get());
    graph_.launch(stream_);
  }

  [[nodiscard]] Tensor read(size_t index) override {
    const auto& [type, shape] = plan_.schedule().inputs.at(first_state_ + index);
    Tensor value(type, shape);
    stream_.copy(value.data(), workspace_.input(first_state_ + index), value.byte_size());
    stream_.wait();
    return value;
  }

  void write(size_t index, const Tensor& value) override {
    stream_.copy(workspace_.input(first_state_ + index), value.data(), value.byte_size());
    stream_.wait();
  }

  bool take_overflow() override {
    stream_.wait();
    const std::span flags(workspace_.overflow_flag(0), plan_.schedule().steps.size());
    const bool raised = std::ranges::count(flags, 1) > 0;
    std::ranges::fill(flags, 0);
    return raised;
  }

  Profile profile(std::span<const Tensor> inputs, int count) override {
    step(inputs);
    const Stopwatch stopwatch;
    const auto time = [&](const LaunchGraph& graph, int runs) {
      return stopwatch.milliseconds(stream_, [&] {
        for (int run = 0; run < runs; ++run) graph.launch(stream_);
      }) / runs;
    };
    Profile profile{time(graph_, count)};
    constexpr int kRunsInChain = 16;
    for (const Step& step : plan_.schedule().steps) {
      const LaunchGraph chain =
          LaunchGraph::chain(plan_.launches(profile.steps.size(), workspace_), kRunsInChain, plan_.device());
      profile.steps.push_back({step, std::min(time(chain, 1), time(chain, 1)) / kRunsInChain});
    }
    return profile;
  }

 private:
  [[nodiscard]] size_t offset_of(size_t input) const { return workspace_.input(input) - workspace_.input(0); }

  CudaPlan plan_;
  Workspace workspace_;
  LaunchGraph graph_;
  size_t first_state_;
  DeviceMemory staging_;
  Stream stream_;
  Stream uploads_;
  Fence fence_;
};

}  // namespace

std::unique_ptr<Stepper> make_stepper(Schedule schedule, const Target& target) {
  const size_t carried = schedule.outputs.size();
  carry_state(schedule);
  return std::make_unique<CudaStepper>(std::move(schedule), carried, target);
}

}  // namespace tercel::cuda
