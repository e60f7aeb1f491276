// Images to bytes and back, where no convolution does it in passing. Both are an epilogue with nothing before it.

#include "backends/cpu/layers/layer.hpp"

namespace tercel::cpu {
namespace {

class ConvertLayer final : public Layer {
 public:
  static constexpr bool kTakesBytes = true;
  static OperandLayouts layouts(const Node& node) { return all_channels_last(node); }

  template <typename Op>
  static RowPlan plan_rows(const Op& /*op*/, const Site& site) {
    const Shape& shape = site.step.writes[0].shape;
    const auto cycles = static_cast<double>(2 * ceil_div(shape[3] * shape[1], site.kernels().lanes));
    return {.cycles_per_row = cycles,
            .cycles_alone = cycles * static_cast<double>(ceil_div(shape[2], site.workshop.machine.threads))};
  }

  ConvertLayer(const Quantise& op, const Site& site) : ConvertLayer(site) {
    epilogue_.output = to_bytes(repeated(op.grid), site.workshop);
  }
  ConvertLayer(const Dequantise& op, const Site& site) : ConvertLayer(site) {
    epilogue_.residual = to_reals(repeated(op.grid), site.workshop);
    zeros_.resize(columns());
  }

  void run(const Call& call) const override {
    call.workers.share(input_.shape[0] * input_.shape[2], input_.shape[3] * input_.shape[1],
                       [&](Range rows, float* scratch) { run_rows(call, rows, scratch); });
  }

  void run_rows(const Call& call, Range rows, float* /*scratch*/) const override {
    const int64_t first = rows.begin * input_.shape[3];
    const int64_t count = rows.size() * input_.shape[3];
    convert(call, first, count / joined_, columns());
    if (const int64_t rest = count % joined_) convert(call, first + count - rest, 1, rest * input_.shape[1]);
  }

 private:
  explicit ConvertLayer(const Site& site)
      : kernels_(site.kernels()), input_(site.step.reads[0]), output_(site.step.writes[0]) {
    site.step.kernel = "convert";
    const int64_t channels = input_.shape[1];
    if (channels < 2 * kernels_.lanes && input_.pitch() == channels && output_.pitch() == channels) {
      joined_ = kernels_.lanes;
    }
  }

  [[nodiscard]] int64_t columns() const { return joined_ * input_.shape[1]; }

  [[nodiscard]] Grid repeated(const Grid& grid) const {
    Grid result;
    for (int64_t pixel = 0; pixel < joined_; ++pixel) result.append(grid);
    return result;
  }

  void convert(const Call& call, int64_t pixel, int64_t rows, int64_t columns) const {
    const auto at = [&](const View& view) {
      return call.at<std::byte>(Place(view)) + pixel * view.pitch() * size_of(view.type);
    };
    const int64_t pitch = joined_ * input_.pitch();
    const bool from_bytes = !zeros_.empty();
    kernels_.finish(from_bytes ? zeros_.data() : reinterpret_cast<const float*>(at(input_)), from_bytes ? 0 : pitch,
                    static_cast<int>(rows), static_cast<int>(columns),
                    {at(output_), joined_ * output_.pitch(), from_bytes ? at(input_) : nullptr, pitch, epilogue_}, 0,
                    0);
  }

  const Kernels& kernels_;
  View input_;
  View output_;
  int64_t joined_ = 1;  ///< Narrow pixels are taken several at a time, to fill the vectors.
  Epilogue epilogue_;
  std::vector<float> zeros_;
};

}  // namespace

const LayerKind kQuantiseLayer = layer_kind<Quantise, ConvertLayer>();
const LayerKind kDequantiseLayer = layer_kind<Dequantise, ConvertLayer>();

ByteScale to_reals(const Grid& grid, const Workshop& workshop) {
  if (grid.empty()) return {};
  return {workshop.padded(grid.steps).data(), workshop.padded(grid.zeros).data()};
}

ByteScale to_bytes(const Grid& grid, const Workshop& workshop) {
  Grid inverse = grid;
  for (float& step : inverse.steps) step = 1 / step;
  return to_reals(inverse, workshop);
}

}  // namespace tercel::cpu
