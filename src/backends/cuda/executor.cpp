#include "backends/cuda/executor.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <tuple>

#include "base/fail.hpp"
#include "ops/image_math.hpp"

namespace tercel::cuda {
namespace {

/// Keeps the device's copy of a frame: its pixels, and the block of parameters that the kernels read.
class FrameUploader {
 public:
  void upload(const Frame& frame, bool with_pixels, Frame* block, const Stream& stream) {
    Frame there = frame;
    there.image.pixels = nullptr;
    if (with_pixels) there.image = upload_pixels(frame.image, stream);
    if (sent_ && fields_of(*sent_) == fields_of(there)) return;
    stream.copy(block, &there, sizeof there);
    sent_ = there;
  }

 private:
  using Fields = std::tuple<const uint8_t*, int, int, ptrdiff_t, PixelFormat, float, float>;

  static Fields fields_of(const Frame& frame) {
    const ImageView& image = frame.image;
    return {image.pixels, image.width, image.height, image.stride, image.format, frame.threshold, frame.iou};
  }

  /// The rows go up in the order in which they lie, without the gaps between them.
  ImageView upload_pixels(ImageView image, const Stream& stream) {
    const size_t row_bytes = static_cast<size_t>(image.width) * bytes_per_pixel(image.format);
    const size_t bytes = row_bytes * image.height;
    if (bytes > capacity_) {
      pixels_ = allocate_on_device(bytes);
      capacity_ = bytes;
    }
    const size_t pitch = std::abs(image.stride);
    const ptrdiff_t top_row = image.stride < 0 ? image.height - 1 : 0;
    const uint8_t* lowest = image.pixels + top_row * image.stride;
    if (pitch == row_bytes) {
      stream.copy(pixels_.get(), lowest, bytes);
    } else {
      check(cudaMemcpy2DAsync(pixels_.get(), row_bytes, lowest, pitch, row_bytes, image.height, cudaMemcpyDefault,
                              stream.get()),
            "uploading a frame");
    }
    image.pixels = reinterpret_cast<const uint8_t*>(pixels_.get()) + top_row * row_bytes;
    image.stride = static_cast<ptrdiff_t>(row_bytes) * (image.stride < 0 ? -1 : 1);
    return image;
  }

  DeviceMemory pixels_;
  size_t capacity_ = 0;
  std::optional<Frame> sent_;
};

class CudaExecutor final : public Executor {
 public:
  CudaExecutor(const CudaPlan& plan, const Stream& stream)
      : plan_(plan),
        stream_(stream),
        workspace_(plan.make_workspace()),
        graph_(plan.graph(workspace_)),
        results_(allocate_pinned(workspace_.output_bytes())),
        reads_pixels_(has_stage(Stage::Preprocess)),
        reads_frame_(reads_pixels_ || has_stage(Stage::Postprocess)) {
    for (const TensorType& output : plan.schedule().outputs) {
      outputs_.emplace_back(output.type, output.shape, results_.get() + workspace_.output_offset(outputs_.size()));
    }
    // The download includes the gaps between the outputs and the rows past the last box.
    check(cudaMemsetAsync(workspace_.outputs(), 0, workspace_.output_bytes(), stream_.get()), "clearing memory");
  }

  std::span<const Tensor> run(std::span<const Tensor> inputs, const Frame& frame) override {
    upload(inputs, frame);
    graph_.launch(stream_);
    download();
    return finish();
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
    return finish();
  }

 private:
  [[nodiscard]] bool has_stage(Stage stage) const {
    return std::ranges::count(plan_.schedule().steps, stage, &Step::stage) > 0;
  }

  void upload(std::span<const Tensor> inputs, const Frame& frame) {
    for (size_t i = 0; i < inputs.size(); ++i)
      stream_.copy(workspace_.input(i), inputs[i].data(), inputs[i].byte_size());
    if (reads_frame_) uploader_.upload(frame, reads_pixels_, workspace_.frame(), stream_);
  }

  void download() { stream_.copy(results_.get(), workspace_.outputs(), workspace_.output_bytes()); }

  std::span<const Tensor> finish() {
    stream_.wait();
    const std::vector<Step>& steps = plan_.schedule().steps;
    const std::span flags(workspace_.overflow_flag(0), steps.size());
    if (const auto raised = std::ranges::find(flags, 1); raised != flags.end()) {
      std::ranges::fill(flags, 0);
      fail("{}: a value overflows half precision, whose limit is 65504. Use the precision fp32",
           steps[raised - flags.begin()].name);
    }
    return outputs_;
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
  PinnedMemory results_;
  std::vector<Tensor> outputs_;
  bool reads_pixels_;
  bool reads_frame_;
  FrameUploader uploader_;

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
