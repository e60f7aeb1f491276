// A convolution whose weights change: each run packs them, then multiplies every place's window by them.

#include "ops/conv.hpp"

#include "backends/cpu/training/layers.hpp"
#include "backends/cpu/training/tiles.hpp"

namespace tercel::cpu {
namespace {

class VariableConvLayer final : public Layer {
 public:
  static bool takes(const FusedConv& op, const Types& /*inputs*/) { return op.variable; }
  static OperandLayouts layouts(const Node& /*node*/) {
    return {{Layout::ChannelsLast, Layout::Any, Layout::RowMajor, Layout::ChannelsLast}, Layout::ChannelsLast};
  }

  VariableConvLayer(const FusedConv& op, const Site& site)
      : kernels_(site.kernels()),
        reads_(site.step.reads),
        output_(site.step.writes[0]),
        filters_(output_.shape[1] / op.conv.groups),
        epilogue_{function_of(op.activation), function_of(op.after)},
        patches_(op.conv.window, op.conv.groups, reads_[0], output_.shape),
        bands_(cut_bands(op.conv.groups, filters_, kernels_)) {
    site.step.kernel = "direct, packed each run";
    site.step.instruction_flops = static_cast<double>(site.step.flops);
    site.step.scratch_bytes = bands_.size() * panel_floats() * sizeof(float);
  }

  void run(const Call& call) const override {
    auto* const panels = reinterpret_cast<float*>(call.shared_scratch);
    const int64_t bands = std::ssize(bands_);
    call.workers.pool.for_each(static_cast<int>(bands), [&](int band, int /*worker*/) {
      pack(call, bands_[band], panels + band * panel_floats());
    });
    const Range places{0, std::ssize(patches_.starts)};
    const int64_t blocks = ceil_div(places.size(), kBlockPlaces);
    call.workers.pool.for_each(static_cast<int>(blocks * bands), [&](int task, int /*worker*/) {
      multiply(call, places.piece(task / bands, blocks), bands_[task % bands], panels + task % bands * panel_floats());
    });
  }

 private:
  static constexpr int64_t kBlockPlaces = 192;

  /// A row for each term, and one for the bias.
  [[nodiscard]] int64_t panel_floats() const { return (patches_.terms() + 1) * bands_.back().width; }

  void pack(const Call& call, const Band& band, float* panel) const {
    const View& weights = reads_[1];
    const int64_t filter = band.group * filters_ + band.first;
    for (int64_t y = 0; y < weights.shape[2]; ++y) {
      for (int64_t x = 0; x < weights.shape[3]; ++x, panel += patches_.depth * band.width) {
        const float* const tap =
            call.at(Place(weights)) + filter * weights.strides[0] + y * weights.strides[2] + x * weights.strides[3];
        fill_panel(kernels_, {tap, weights.strides[1], weights.strides[0]}, patches_.depth, band, panel);
      }
    }
    fill_panel(kernels_, {call.at(Place(reads_[2])) + filter}, 1, band, panel);
  }

  void multiply(const Call& call, Range places, const Band& band, const float* panel) const {
    const float* const input = call.at(Place(reads_[0]));
    const bool adds = reads_.size() > 3;
    const Output output{call.at(Place(output_)), output_.pitch(), adds ? call.at(Place(reads_[3])) : nullptr,
                        adds ? reads_[3].pitch() : 0, epilogue_};
    kernels_.multiply_float({.left = input + band.group * patches_.depth,
                             .row_starts = &patches_.starts[places.begin],
                             .runs = patches_.runs.data(),
                             .run_count = static_cast<int>(patches_.runs.size()),
                             .depth = static_cast<int>(patches_.run_length()),
                             .rows = static_cast<int>(places.size()),
                             .panel = panel,
                             .columns = static_cast<int>(band.columns),
                             .bias = panel + patches_.terms() * band.width,
                             .output = output.at(places.begin, band.group * filters_ + band.first),
                             .output_is_cold = true,
                             .ahead = {patches_.ahead(input, places.shifted(places.size()))}});
  }

  const Kernels& kernels_;
  std::vector<View> reads_;
  View output_;
  int64_t filters_;  ///< Of a group.
  Epilogue epilogue_;
  Patches patches_;
  std::vector<Band> bands_;
};

}  // namespace

const LayerKind kVariableConvLayer = tiled_or<FusedConv, VariableConvLayer, make_tiled_conv>();

}  // namespace tercel::cpu
