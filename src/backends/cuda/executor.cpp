#include "backends/cuda/executor.hpp"

#include <algorithm>
#include <array>

#include "backends/cuda/frame_uploader.hpp"
#include "base/fail.hpp"

namespace tercel::cuda {
namespace {

class CudaExecutor final : public Executor {
 public:
  CudaExecutor(const CudaPlan& plan, const Stream& stream)
      : plan_(plan),
        stream_(stream),
        workspace_(plan.make_workspace()),
        graph_(plan.graph(workspace_)),
        results_(plan.device().integrated ? nullptr : allocate_pinned(workspace_.output_bytes())),
        reads_pixels_(has_stage(Stage::Preprocess)),
        reads_frame_(reads_pixels_ || has_stage(Stage::Postprocess)),
        uploader_(workspace_.frame(), plan.device(), stream) {
    std::byte* const results = results_ ? results_.get() : workspace_.outputs();
    for (const TensorType& output : plan.schedule().outputs) {
      outputs_.emplace_back(output.type, output.shape, results + workspace_.output_offset(outputs_.size()));
    }
    // The download includes the gaps between the outputs and the rows past the last box.
    check(cudaMemsetAsync(workspace_.outputs(), 0, workspace_.output_bytes(), stream_.get()), "clearing memory");
  }

  /// A run may still be reading and writing this executor's memory.
  ~CudaExecutor() override { cudaStreamSynchronize(stream_.get()); }

  std::span<const Tensor> run(std::span<const Tensor> inputs, const Frame& frame) override {
    start(inputs, frame);
    wait();
    return outputs_;
  }

  std::span<const Tensor> start(std::span<const Tensor> inputs, const Frame& frame) override {
    auto* const caller = static_cast<cudaStream_t>(frame.stream);
    if (caller != nullptr) fence_.order(caller, stream_.get());
    upload(inputs, frame);
    graph_.launch(stream_);
    if (caller != nullptr) fence_.order(stream_.get(), caller);
    download();
    return outputs_;
  }

  void wait() override {
    stream_.wait();
    const std::vector<Step>& steps = plan_.schedule().steps;
    const std::span flags(workspace_.overflow_flag(0), steps.size());
    if (const auto raised = std::ranges::find(flags, 1); raised != flags.end()) {
      std::ranges::fill(flags, 0);
      fail("{}: a value overflows half precision, whose limit is 65504. Use the precision fp32",
           steps[raised - flags.begin()].name);
    }
  }

  std::span<const Tensor> time(std::span<const Tensor> inputs, const Frame& frame, bool each_step,
                               Timing& timing) override {
    const auto time_stage = [&](Stage stage, const auto& enqueue) {
      timing.stage_ms.at(static_cast<size_t>(stage)) += stopwatch_.milliseconds(stream_, enqueue);
    };
    time_stage(Stage::Upload, [&] { upload(inputs, frame); });
    for (const Stage stage : {Stage::Preprocess, Stage::Network, Stage::Postprocess}) {
      if (!has_stage(stage)) continue;
      std::optional<LaunchGraph>& graph = stage_graphs_.at(static_cast<size_t>(stage));
      if (!graph) graph = plan_.graph(workspace_, stage);
      time_stage(stage, [&] { graph->launch(stream_); });
    }
    time_stage(Stage::Download, [&] { download(); });
    if (each_step) time_steps(timing.step_ms);
    wait();
    return outputs_;
  }

 private:
  [[nodiscard]] bool has_stage(Stage stage) const {
    return std::ranges::count(plan_.schedule().steps, stage, &Step::stage) > 0;
  }

  void upload(std::span<const Tensor> inputs, const Frame& frame) {
    for (size_t i = 0; i < inputs.size(); ++i)
      stream_.copy(workspace_.input(i), inputs[i].data(), inputs[i].byte_size());
    if (reads_frame_) uploader_.upload(frame, reads_pixels_);
  }

  void download() {
    if (results_) stream_.copy(results_.get(), workspace_.outputs(), workspace_.output_bytes());
  }

  /// One kernel is too brief for the clock, so each step runs several times in a row. It never overwrites its inputs.
  void time_steps(std::vector<double>& milliseconds) {
    constexpr int kRepeats = 32;
    for (size_t step = 0; step < plan_.schedule().steps.size(); ++step) {
      if (step == step_graphs_.size()) {
        step_graphs_.push_back(LaunchGraph::chain(plan_.launches(step, workspace_), kRepeats, plan_.device()));
      }
      milliseconds.push_back(stopwatch_.milliseconds(stream_, [&] { step_graphs_[step].launch(stream_); }) / kRepeats);
    }
  }

  const CudaPlan& plan_;
  const Stream& stream_;
  Workspace workspace_;
  LaunchGraph graph_;
  PinnedMemory results_;  ///< Null where the host reads the workspace's own outputs.
  std::vector<Tensor> outputs_;
  bool reads_pixels_;
  bool reads_frame_;
  FrameUploader uploader_;
  Fence fence_;

  // For time() alone.
  Stopwatch stopwatch_;
  std::array<std::optional<LaunchGraph>, kStageCount> stage_graphs_;
  std::vector<LaunchGraph> step_graphs_;
};

}  // namespace

std::unique_ptr<Executor> make_executor(const CudaPlan& plan, CudaLane& lane) {
  return std::make_unique<CudaExecutor>(plan, lane.stream);
}

}  // namespace tercel::cuda
