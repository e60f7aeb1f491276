// Pools and resizes: both combine, for each output pixel, the taps of its row with those of its column.

#include "backends/cpu/layers/layer.hpp"
#include "ops/pool.hpp"
#include "ops/resize.hpp"

namespace tercel::cpu {
namespace {

struct TapTable {
  std::vector<int> starts{0};
  std::vector<int> sources;
  std::vector<float> weights;

  explicit TapTable(const Taps& taps) : sources(taps.sources), weights(taps.weights) {
    for (int64_t output = 1; output <= taps.output_size(); ++output)
      starts.push_back(static_cast<int>(output * taps.count));
  }

  TapTable(const Pool& pool, size_t axis, const Step& step) {
    const int64_t input_size = step.reads[0].shape[2 + axis];
    const WindowAxis& window = pool.window[axis];
    for (int64_t output = 0; output < step.writes[0].shape[2 + axis]; ++output) {
      const float weight = 1.0F / static_cast<float>(pool.counted_taps(axis, output, input_size));
      const int64_t first = ceil_div(std::max<int64_t>(0, -window.source(output, 0)), window.dilation);
      for (int64_t tap = first; tap < window.size && window.source(output, tap) < input_size; ++tap) {
        sources.push_back(static_cast<int>(window.source(output, tap)));
        weights.push_back(weight);
      }
      starts.push_back(static_cast<int>(sources.size()));
    }
  }

  [[nodiscard]] AxisTaps view() const { return {starts.data(), sources.data(), weights.data()}; }
};

class ResampleLayer final : public Layer {
 public:
  static constexpr bool kTakesBytes = true;
  static bool takes(const Resize& /*op*/, const Types& /*inputs*/) { return true; }
  static bool takes(const Pool& op, const Types& inputs) {
    return inputs[0].rank() == 4 && (inputs[0].type == DataType::Float32 || op.kind == PoolKind::Max);
  }
  static OperandLayouts layouts(const Node& node) { return all_channels_last(node); }

  static RowPlan plan_rows(const Pool& op, const Site& site) {
    const Shape& output = site.step.writes[0].shape;
    const auto cycles = static_cast<double>(
        output[3] * ceil_div(output[1] * size_of(site.step.writes[0].type), 4 * site.kernels().lanes) *
        (2 * op.window[0].size * op.window[1].size + 4));
    return {.window = op.window[0],
            .strip_rows = RowPlan::least_rows(op.window[0]),
            .cycles_per_row = cycles,
            .cycles_alone = cycles * static_cast<double>(ceil_div(output[2], site.workshop.machine.threads))};
  }

  ResampleLayer(const Pool& op, const Site& site)
      : ResampleLayer(site, TapTable(op, 0, site.step), TapTable(op, 1, site.step), op.kind == PoolKind::Max) {}
  ResampleLayer(const Resize& op, const Site& site)
      : ResampleLayer(site, TapTable(op.rows), TapTable(op.columns), false) {}

  void run(const Call& call) const override {
    call.workers.share(output_.shape[0] * output_.shape[2], std::ssize(columns_.sources) * input_.shape[1],
                       [&](Range rows, float* scratch) { run_rows(call, rows, scratch); });
  }

  void run_rows(const Call& call, Range rows, float* /*scratch*/) const override {
    const int64_t height = output_.shape[2];
    const size_t bytes = size_of(input_.type);
    Resample* const resample = bytes == 1 ? kernels_.pick_bytes : kernels_.resample;
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      resample({.image = call.at<std::byte>(Place(input_)) + row / height * input_.strides[0] * bytes,
                .row_stride = input_.strides[2],
                .pitch = input_.pitch(),
                .channels = static_cast<int>(input_.shape[1]),
                .rows = rows_.view(),
                .columns = columns_.view(),
                .maximum = maximum_,
                .row = static_cast<int>(row % height),
                .output = call.at<std::byte>(Place(output_)) + row * output_.strides[2] * bytes,
                .output_pitch = output_.pitch(),
                .output_width = static_cast<int>(output_.shape[3])});
    }
  }

 private:
  ResampleLayer(const Site& site, TapTable rows, TapTable columns, bool maximum)
      : kernels_(site.kernels()),
        input_(site.step.reads[0]),
        output_(site.step.writes[0]),
        rows_(std::move(rows)),
        columns_(std::move(columns)),
        maximum_(maximum) {
    site.step.kernel = "resample";
  }

  const Kernels& kernels_;
  View input_;
  View output_;
  TapTable rows_;
  TapTable columns_;
  bool maximum_;
};

}  // namespace

const LayerKind kPoolLayer = layer_kind<Pool, ResampleLayer>();
const LayerKind kResizeLayer = layer_kind<Resize, ResampleLayer>();

}  // namespace tercel::cpu
