// weights[term][filter] = sum over places of window[place][term] * gradient[place][filter]: a Product whose rows are
// the window's terms and whose runs are the places.

#include "backends/cpu/training/layers.hpp"
#include "backends/cpu/training/patches.hpp"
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
        strips_(cut_strips(op.conv.groups, group_filters_, kernels_)) {
    for (const int run : patches_.runs) {
      for (int i = 0; i < patches_.run_length(); ++i) terms_.push_back(run + i);
    }
    // Slices of the places each need sums of their own, so where those are large the terms are divided too.
    constexpr int64_t kLeastPlaces = 512;
    constexpr int64_t kLeastTerms = 48;
    const int64_t tasks = 4 * int64_t{site.workshop.machine.threads};
    const auto cache_floats = static_cast<int64_t>(site.workshop.machine.cache_bytes / sizeof(float));
    slices_ = std::clamp<int64_t>(std::ssize(patches_.starts) / kLeastPlaces, 1, tasks);
    parts_ = std::clamp(std::max(ceil_div(tasks, slices_), 2 * slice_floats() / cache_floats), int64_t{1},
                        ceil_div(patches_.terms(), kLeastTerms));
    slices_ = std::min(slices_, ceil_div(tasks, parts_));
    site.step.kernel = "weight gradient";
    site.step.instruction_flops = static_cast<double>(site.step.flops);
    site.step.scratch_bytes = slices_ * slice_floats() * sizeof(float);
  }

  [[nodiscard]] size_t scratch_bytes() const override {
    return (kBlockPlaces + 1) * kernels_.panel_columns * sizeof(float);
  }

  void run(const Call& call) const override {
    auto* const sums = reinterpret_cast<float*>(call.shared_scratch);
    call.workers.pool.for_each(static_cast<int>(slices_ * parts_), [&](int task, int worker) {
      sum(call, Range{0, std::ssize(patches_.starts)}.piece(task / parts_, slices_),
          Range{0, patches_.terms()}.piece(task % parts_, parts_), sums + task / parts_ * slice_floats(),
          call.workers.scratch(worker));
    });
    const auto add_slices = [&](Range range, float* to) {
      kernels_.fold_columns(
          {.from = sums + range.begin, .pitch = slice_floats(), .rows = slices_, .columns = range.size(), .to = to});
    };
    const int64_t weights = patches_.terms() * filters_;
    call.workers.share(weights, slices_,
                       [&](Range range, float* /*scratch*/) { add_slices(range, call.at(weights_) + range.begin); });
    add_slices({weights, weights + filters_}, call.at(bias_));
  }

 private:
  static constexpr int64_t kBlockPlaces = 128;

  /// The bias is a last row.
  [[nodiscard]] int64_t slice_floats() const { return whole_lines((patches_.terms() + 1) * filters_); }

  void sum(const Call& call, Range places, Range terms, float* sums, float* panel) const {
    const int64_t blocks = ceil_div(places.size(), kBlockPlaces);
    const int64_t pitch = gradient_.pitch();
    float* const bias = sums + patches_.terms() * filters_;
    if (terms.begin == 0) std::fill_n(bias, filters_, 0.0F);
    for (int64_t index = 0; index < blocks; ++index) {
      const Range block = places.piece(index, blocks);
      const float* const gradient = call.at(Place(gradient_)) + block.begin * pitch;
      for (const Strip& strip : strips_) {
        const int64_t filter = strip.group * group_filters_ + strip.first;
        fill_panel(kernels_, {gradient + filter, pitch}, block.size(), strip, panel);
        float* const own = sums + terms.begin * filters_ + filter;
        kernels_.multiply_float(
            {.left = call.at(input_) + strip.group * patches_.depth,
             .row_starts = &terms_[terms.begin],
             .runs = &patches_.starts[block.begin],
             .run_count = static_cast<int>(block.size()),
             .depth = 1,
             .rows = static_cast<int>(terms.size()),
             .panel = panel,
             .columns = static_cast<int>(strip.columns),
             .output = {own, filters_, index > 0 ? own : nullptr, filters_},
             .ahead = {patches_.ahead(call.at(input_), block.shifted(block.size())),
                       {gradient + block.size() * pitch, block.size() * pitch * ptrdiff_t{sizeof(float)}}}});
        if (terms.begin > 0) continue;
        std::copy_n(bias + filter, strip.columns, panel + block.size() * strip.width);
        kernels_.fold_columns({.from = panel,
                               .pitch = strip.width,
                               .rows = block.size() + 1,
                               .columns = strip.columns,
                               .to = bias + filter});
      }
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
  std::vector<Strip> strips_;
  std::vector<int> terms_;  ///< Each one's offset in a window.
  int64_t slices_ = 1;
  int64_t parts_ = 1;
};

}  // namespace

const LayerKind kWeightGradientLayer = layer_kind<ConvWeightGradient, WeightGradientLayer>();

}  // namespace tercel::cpu
