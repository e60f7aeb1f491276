#include "ops/conv.hpp"

#include "backends/cpu/conv/convolution.hpp"
#include "backends/cpu/layers/layer.hpp"

namespace tercel::cpu {
namespace {

ConvProblem problem_of(const FusedConv& op, const Step& step) {
  const View& input = step.reads[0];
  return {.batch = input.shape[0],
          .channels = input.shape[1],
          .height = input.shape[2],
          .width = input.shape[3],
          .filters = step.writes[0].shape[1],
          .groups = op.conv.groups,
          .rows = op.conv.window[0],
          .columns = op.conv.window[1],
          .epilogue = {function_of(op.activation), function_of(op.after)},
          .bytes = op.is_integer(),
          .image_stride = input.strides[0],
          .row_stride = input.strides[2],
          .pitch = input.strides[3],
          .channel_stride = input.strides[1],
          .output_pitch = step.writes[0].pitch(),
          .residual_pitch = step.reads.size() > 3 ? step.reads[3].pitch() : 0};
}

ConvMethod method_for(const ConvProblem& problem, const Site& site, bool in_strips) {
  Machine machine = site.workshop.machine;
  if (in_strips) machine.threads = 1;
  const std::vector<ConvMethod> methods = methods_for(problem, machine, site.options.precision == Precision::Half);
  return *std::find_if(methods.begin(), methods.end(),
                       [&](const ConvMethod& method) { return !in_strips || method.parts == 1; });
}

class ConvLayer final : public Layer {
 public:
  static constexpr bool kTakesBytes = true;
  static bool takes(const FusedConv& /*op*/, const Types& inputs) { return inputs[0].size() > 0; }

  static OperandLayouts layouts(const Node& node) {
    // A picture's few channels are gathered into a padded window anyway, so they may come in planes.
    constexpr int64_t kFewChannels = 4;
    const bool gathered = node.inputs[0]->shape[1] <= kFewChannels && node.inputs[0]->type == DataType::Float32;
    const Layout input = gathered ? Layout::Any : Layout::ChannelsLast;
    return {{input, Layout::Weight, Layout::Weight, Layout::ChannelsLast}, Layout::ChannelsLast};
  }

  static RowPlan plan_rows(const FusedConv& op, const Site& site) {
    const ConvProblem problem = problem_of(op, site.step);
    const ConvMethod method = method_for(problem, site, true);
    const int64_t tile_rows = method.tile_size() * (method.tile_size() > 1 ? problem.rows.dilation : 1);
    // A strip has enough pixels to repay fetching the weights; for Winograd, a block.
    constexpr int64_t kLeastPixels = 96;
    const int64_t rows =
        tile_rows > 1 ? problem.output_height() / method.blocks : ceil_div(kLeastPixels, problem.output_width());
    return {.window = problem.rows,
            .strip_rows = round_up(std::max(rows, RowPlan::least_rows(problem.rows)), tile_rows),
            .tile_rows = tile_rows,
            .cycles_per_row = method.cycles / static_cast<double>(round_up(problem.output_height(), tile_rows)),
            .cycles_to_start = method.weight_bytes / 32,
            .cycles_alone = method_for(problem, site, false).cycles,
            .working_bytes = method.weight_bytes + method.scratch_bytes};
  }

  ConvLayer(const FusedConv& op, const Site& site) : input_(site.step.reads[0]), output_(site.step.writes[0]) {
    const std::vector<View>& reads = site.step.reads;
    if (reads.size() > 3) residual_ = Place(reads[3]);
    const auto constant = [&](const View& view) {
      return site.buffers[view.buffer].constant.data<float>() + view.offset;
    };
    ConvProblem problem = problem_of(op, site.step);
    problem.epilogue.first.rough = site.options.precision == Precision::Half;
    problem.epilogue.residual = to_reals(op.residual_grid, site.workshop);
    problem.epilogue.output = to_bytes(op.output_grid, site.workshop);
    const ConvMethod method = method_for(problem, site, site.in_strips);
    convolution_ = Convolution::make(
        problem, method, {constant(reads[1]), constant(reads[2]), op.filter_steps.data(), op.input_zeros.data()},
        site.workshop);
    site.step.kernel = to_string(method);
    site.step.instruction_flops = method.instruction_flops;
    site.step.streamed_bytes = method.all_weight_bytes;
  }

  [[nodiscard]] size_t scratch_bytes() const override { return convolution_->scratch_bytes(); }

  void run(const Call& call) const override { convolution_->run(operands(call), call.workers); }
  void run_rows(const Call& call, Range rows, float* scratch) const override {
    convolution_->run_rows(operands(call), rows, scratch);
  }

 private:
  [[nodiscard]] ConvOperands operands(const Call& call) const {
    return {call.at<void>(input_), call.at<void>(output_), residual_ ? call.at<void>(*residual_) : nullptr};
  }

  Place input_;
  Place output_;
  std::optional<Place> residual_;
  std::unique_ptr<Convolution> convolution_;
};

}  // namespace

const LayerKind kConvLayer = layer_kind<FusedConv, ConvLayer>();

}  // namespace tercel::cpu
