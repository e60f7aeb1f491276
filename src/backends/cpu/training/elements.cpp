// Training's layers that multiply no matrices.

#include <utility>

#include "backends/cpu/training/layers.hpp"
#include "ops/gradients.hpp"
#include "ops/training.hpp"

namespace tercel::cpu {
namespace {

/// Works on dense operands of one size, in ranges of whole cache lines.
class FlatLayer : public Layer {
 public:
  static OperandLayouts layouts(const Node& /*node*/) { return {{Layout::RowMajor}, Layout::RowMajor}; }

  void run(const Call& call) const override {
    const int64_t line = whole_lines(1);
    call.workers.share(ceil_div(count_, line), line * std::ssize(writes), [&](Range lines, float* /*scratch*/) {
      apply(call, {lines.begin * line, std::min(lines.end * line, count_)});
    });
  }

 protected:
  explicit FlatLayer(const Site& site)
      : kernels(site.kernels().training),
        reads(site.step.reads.begin(), site.step.reads.end()),
        writes(site.step.writes.begin(), site.step.writes.end()),
        count_(element_count(site.step.writes[0].shape)) {
    site.step.kernel = "elementwise";
  }

  virtual void apply(const Call& call, Range range) const = 0;

  const TrainingKernels& kernels;
  std::vector<Place> reads;
  std::vector<Place> writes;

 private:
  int64_t count_;
};

class DropoutLayer final : public FlatLayer {
 public:
  DropoutLayer(const Dropout& op, const Site& site) : FlatLayer(site), rule_(op.rule) {}

 private:
  void apply(const Call& call, Range range) const override {
    kernels.dropout(rule_, *call.at(reads[1]), call.at(reads[0]), call.at(writes[0]), range.begin, range.end);
  }

  DropoutRule rule_;
};

class UpdateLayer final : public FlatLayer {
 public:
  UpdateLayer(const Update& op, const Site& site) : FlatLayer(site), rule_(op.rule) {}

 private:
  void apply(const Call& call, Range range) const override {
    UpdateOperands operands{call.at<StepNumbers>(reads[0]), call.at(reads[1])};
    for (size_t i = 0; i < writes.size(); ++i) {
      operands.state[i] = call.at(reads[2 + i]);
      operands.next[i] = call.at(writes[i]);
    }
    kernels.update(rule_, operands, range.begin, range.end);
  }

  UpdateRule rule_;
};

class MaxPoolGradientLayer final : public Layer {
 public:
  static OperandLayouts layouts(const Node& node) { return all_channels_last(node); }

  MaxPoolGradientLayer(const MaxPoolGradient& op, const Site& site)
      : window_(op.window), input_(site.step.reads[0]), gradient_(site.step.reads[1]), output_(site.step.writes[0]) {
    site.step.kernel = "scatter to maxima";
  }

  [[nodiscard]] size_t scratch_bytes() const override { return 2 * input_.shape[1] * sizeof(float); }

  void run(const Call& call) const override {
    call.workers.pool.for_each(static_cast<int>(input_.shape[0]), [&](int image, int worker) {
      const int64_t channels = input_.shape[1];
      const auto start = [&](const View& view) { return call.at(Place(view)) + image * view.strides[0]; };
      float* const sums = start(output_);
      for (int64_t pixel = 0; pixel < input_.shape[2] * input_.shape[3]; ++pixel) {
        std::fill_n(sums + pixel * output_.pitch(), channels, 0.0F);
      }
      float* const peaks = call.workers.scratch(worker);
      auto* const pixels = reinterpret_cast<int32_t*>(peaks + channels);
      for (int64_t place = 0; place < gradient_.shape[2] * gradient_.shape[3]; ++place) {
        if (!find_maxima(start(input_), place, peaks, pixels)) continue;
        const float* const gradient = start(gradient_) + place * gradient_.pitch();
        for (int64_t c = 0; c < channels; ++c) sums[pixels[c] * output_.pitch() + c] += gradient[c];
      }
    });
  }

 private:
  /// False if the whole window is padding.
  bool find_maxima(const float* image, int64_t place, float* peaks, int32_t* pixels) const {
    const int64_t channels = input_.shape[1];
    bool found = false;
    for (int64_t tap = 0; tap < window_[0].size * window_[1].size; ++tap) {
      const int64_t y = window_[0].source(place / gradient_.shape[3], tap / window_[1].size);
      const int64_t x = window_[1].source(place % gradient_.shape[3], tap % window_[1].size);
      if (y < 0 || y >= input_.shape[2] || x < 0 || x >= input_.shape[3]) continue;
      const auto pixel = static_cast<int32_t>(y * input_.shape[3] + x);
      const float* const values = image + pixel * input_.pitch();
      if (!std::exchange(found, true)) {
        std::copy_n(values, channels, peaks);
        std::fill_n(pixels, channels, pixel);
      }
      for (int64_t c = 0; c < channels; ++c) {
        pixels[c] += (pixel - pixels[c]) & -static_cast<int32_t>(values[c] > peaks[c]);
        peaks[c] = std::max(peaks[c], values[c]);
      }
    }
    return found;
  }

  Window window_;
  View input_;
  View gradient_;
  View output_;
};

}  // namespace

const LayerKind kDropoutLayer = layer_kind<Dropout, DropoutLayer>();
const LayerKind kUpdateLayer = layer_kind<Update, UpdateLayer>();
const LayerKind kMaxPoolGradientLayer = layer_kind<MaxPoolGradient, MaxPoolGradientLayer>();

}  // namespace tercel::cpu
