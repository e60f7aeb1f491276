// weights[term][filter] = sum over places of window[place][term] * gradient[place][filter]

#include "backends/cpu/training/layers.hpp"
#include "backends/cpu/training/tiles.hpp"
#include "ops/gradients.hpp"

namespace tercel::cpu {
namespace {

class WeightGradientLayer final : public Layer {
 public:
  static OperandLayouts layouts(const Node& /*node*/) { return {{Layout::ChannelsLast}, Layout::RowMajor}; }

  WeightGradientLayer(const ConvWeightGradient& op, const Site& site)
      : kernels_(site.kernels()),
        input_(site.step.reads[0]),
        gradient_(site.step.reads[1]),
        weights_(site.step.writes[0]),
        bias_(site.step.writes[1]),
        filters_(gradient_.shape[1]),
        group_filters_(filters_ / op.conv.groups),
        patches_(op.conv.window, op.conv.groups, site.step.reads[0], gradient_.shape),
        bands_(cut_outer_bands(op.conv.groups, group_filters_, kernels_)),
        width_(bands_.back().width) {
    // Slices of the places each need sums of their own, so where those are large the bands are divided too.
    constexpr int64_t kLeastPlaces = 512;
    const int64_t tasks = 2 * int64_t{site.workshop.machine.threads};
    const auto cache_floats = static_cast<int64_t>(site.workshop.machine.cache_bytes / sizeof(float));
    slices_ = std::clamp<int64_t>(std::ssize(patches_.starts) / kLeastPlaces, 1, tasks);
    parts_ = std::min(std::max(ceil_div(tasks, slices_), 2 * slice_floats() / cache_floats), std::ssize(bands_));
    slices_ = std::min(slices_, ceil_div(tasks, parts_));
    site.step.kernel = "weight gradient";
    site.step.instruction_flops = static_cast<double>(site.step.flops);
    site.step.scratch_bytes = slices_ * slice_floats() * sizeof(float);
  }

  [[nodiscard]] size_t scratch_bytes() const override { return (kBlockPlaces + 1) * width_ * sizeof(float); }

  void run(const Call& call) const override {
    auto* const sums = reinterpret_cast<float*>(call.shared_scratch);
    call.workers.pool.for_each(static_cast<int>(slices_ * parts_), [&](int task, int worker) {
      sum(call, Range{0, std::ssize(patches_.starts)}.piece(task / parts_, slices_),
          Range{0, std::ssize(bands_)}.piece(task % parts_, parts_), sums + task / parts_ * slice_floats(),
          call.workers.scratch(worker));
    });
    call.workers.share(patches_.terms() + 1, slices_ * filters_, [&](Range rows, float* /*scratch*/) {
      for (int64_t row = rows.begin; row < rows.end; ++row) add_slices(call, sums, row);
    });
  }

 private:
  static constexpr int64_t kBlockPlaces = 96;

  /// [term][column], and then the bias.
  [[nodiscard]] int64_t band_floats() const { return whole_lines((patches_.terms() + 1) * width_); }
  [[nodiscard]] int64_t slice_floats() const { return std::ssize(bands_) * band_floats(); }

  void sum(const Call& call, Range places, Range bands, float* slice, float* panel) const {
    std::fill_n(slice + bands.begin * band_floats(), bands.size() * band_floats(), 0.0F);
    const int64_t blocks = ceil_div(places.size(), kBlockPlaces);
    for (int64_t index = 0; index < blocks * bands.size(); ++index) {
      const Range block = places.piece(index / bands.size(), blocks);
      const Band& band = bands_[bands.begin + index % bands.size()];
      float* sums = slice + (&band - bands_.data()) * band_floats();
      const float* const gradient = call.at(Place(gradient_)) + block.begin * gradient_.pitch();
      fill_panel(kernels_, {gradient + band.group * group_filters_ + band.first, gradient_.pitch()}, block.size(), band,
                 panel);
      for (const int run : patches_.runs) {
        kernels_.training.add_outer_products({.left = call.at(input_) + band.group * patches_.depth + run,
                                              .starts = &patches_.starts[block.begin],
                                              .count = static_cast<int>(block.size()),
                                              .rows = static_cast<int>(patches_.run_length()),
                                              .panel = panel,
                                              .width = static_cast<int>(band.width),
                                              .sums = sums,
                                              .ahead = patches_.starts[block.end - 1] - patches_.starts[block.begin]});
        sums += patches_.run_length() * band.width;
      }
      std::copy_n(sums, band.width, panel + block.size() * band.width);
      kernels_.fold_columns(
          {.from = panel, .pitch = band.width, .rows = block.size() + 1, .columns = band.width, .to = sums});
    }
  }

  void add_slices(const Call& call, const float* sums, int64_t row) const {
    float* const to = row < patches_.terms() ? call.at(weights_) + row * filters_ : call.at(bias_);
    for (const Band& band : bands_) {
      kernels_.fold_columns({.from = sums + row * band.width,
                             .pitch = slice_floats(),
                             .rows = slices_,
                             .columns = band.columns,
                             .to = to + band.group * group_filters_ + band.first});
      sums += band_floats();
    }
  }

  const Kernels& kernels_;
  Place input_;
  View gradient_;
  Place weights_;
  Place bias_;
  int64_t filters_;
  int64_t group_filters_;
  Patches patches_;
  std::vector<Band> bands_;
  int64_t width_;
  int64_t slices_ = 1;
  int64_t parts_ = 1;
};

}  // namespace

const LayerKind kWeightGradientLayer = tiled_or<ConvWeightGradient, WeightGradientLayer, make_tiled_weight_gradient>();

}  // namespace tercel::cpu
