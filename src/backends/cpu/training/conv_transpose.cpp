// A transposed convolution, which is a convolution's gradient by its input. Each pixel times the weights gives its
// whole window, which is added to the result. Unlike a convolution for each phase, that multiplies no zeros.

#include <array>
#include <numeric>

#include "backends/cpu/training/layers.hpp"
#include "backends/cpu/training/tiles.hpp"
#include "ops/gradients.hpp"

namespace tercel::cpu {
namespace {

class ConvTransposeLayer final : public Layer {
 public:
  static bool takes(const ConvTranspose& op, const Types& /*inputs*/) { return keeps_whole_windows(op.window); }
  static bool takes(const GatedConvTranspose& /*op*/, const Types& /*inputs*/) { return true; }
  static OperandLayouts layouts(const Node& /*node*/) {
    return {{Layout::ChannelsLast, Layout::Any, Layout::RowMajor, Layout::ChannelsLast}, Layout::ChannelsLast};
  }

  ConvTransposeLayer(const GatedConvTranspose& op, const Site& site) : ConvTransposeLayer(op.conv, site) {
    slopes_ = op.gate.slopes;
  }

  ConvTransposeLayer(const ConvTranspose& op, const Site& site)
      : kernels_(site.kernels()),
        reads_(site.step.reads),
        output_(site.step.writes[0]),
        depth_(reads_[0].shape[1] / op.groups),
        places_(reads_[0].shape[2] * reads_[0].shape[3]),
        patches_(op.window, op.groups, output_, reads_[0].shape),
        bands_(cut_bands(op.groups, patches_.run_length(), kernels_)) {
    // Small images go several to a task, to fill its blocks.
    const int64_t batch = output_.shape[0];
    tasks_ = std::clamp(batch * places_ / (4 * kBlockPlaces), std::min<int64_t>(batch, site.workshop.machine.threads),
                        batch);
    site.step.kernel = "scatter";
    site.step.instruction_flops = static_cast<double>(site.step.flops);
    site.step.scratch_bytes = patches_.runs.size() * bands_.size() * panel_floats() * sizeof(float);
  }

  [[nodiscard]] size_t scratch_bytes() const override { return kBlockPlaces * terms_pitch() * sizeof(float); }

  void run(const Call& call) const override {
    auto* const panels = reinterpret_cast<float*>(call.shared_scratch);
    const int64_t bands = std::ssize(bands_);
    call.workers.pool.for_each(static_cast<int>(std::ssize(patches_.runs) * bands), [&](int index, int /*worker*/) {
      pack(call, index / bands, bands_[index % bands], panels + index * panel_floats());
    });
    call.workers.pool.for_each(static_cast<int>(tasks_), [&](int task, int worker) {
      compute(call, Range{0, output_.shape[0]}.piece(task, tasks_), panels, call.workers.scratch(worker));
    });
  }

 private:
  static constexpr int64_t kBlockPlaces = 48;

  [[nodiscard]] int64_t panel_floats() const { return depth_ * bands_.back().width; }
  [[nodiscard]] int64_t terms_pitch() const { return whole_lines(patches_.run_length()); }

  /// A panel's columns are [tap of the run][channel].
  void pack(const Call& call, int64_t run, const Band& band, float* panel) const {
    const View& weights = reads_[1];
    if (band.columns < band.width) std::fill_n(panel, depth_ * band.width, 0.0F);
    for (int64_t column = 0, count = 0; column < band.columns; column += count) {
      const int64_t tap = run * patches_.run_taps + (band.first + column) / patches_.depth;
      const int64_t channel = (band.first + column) % patches_.depth;
      count = std::min(patches_.depth - channel, band.columns - column);
      const std::array index{band.group * depth_, channel, tap / weights.shape[3], tap % weights.shape[3]};
      const int64_t offset = std::inner_product(index.begin(), index.end(), weights.strides.begin(), int64_t{0});
      kernels_.copy_matrix({call.at(Place(weights)) + offset, weights.strides[0], weights.strides[1]},
                           {panel + column, band.width}, depth_, count);
    }
  }

  /// The result's pixels start from the bias just before the first window reaches them, and pass the gate just after
  /// the last has, so each visits the cache once.
  void compute(const Call& call, Range images, const float* panels, float* terms) const {
    const int64_t pitch = output_.pitch();
    const int64_t pixels = output_.shape[2] * output_.shape[3];
    const Range places{images.begin * places_, images.end * places_};
    const int64_t blocks = ceil_div(places.size(), kBlockPlaces);
    Range open{images.begin * pixels, images.begin * pixels};
    for (int64_t index = 0; index < blocks; ++index) {
      const Range block = places.piece(index, blocks);
      const bool last = index + 1 == blocks;
      const int64_t complete = last ? images.end * pixels : patches_.starts[block.end] / pitch;
      const int64_t reached = (patches_.starts[block.end - 1] + patches_.runs.back()) / pitch + patches_.run_taps;
      const int64_t end = std::max(reached, complete);
      kernels_.copy_matrix({call.at(Place(reads_[2])), 0}, {call.at(Place(output_)) + open.end * pitch, pitch},
                           end - open.end, output_.shape[1]);
      add_windows(call, block, panels, terms, {open.begin, complete}, end);
      if (slopes_) gate(call, {open.begin, complete});
      open = {complete, end};
    }
  }

  void add_windows(const Call& call, Range block, const float* panel, float* terms, Range to_gate, int64_t next) const {
    const auto pixels_of = [&](const View& view, Range pixels, int64_t share) {
      const Range own = pixels.piece(share, std::ssize(patches_.runs) * std::ssize(bands_));
      return Ahead{call.at(Place(view)) + own.begin * view.pitch(),
                   own.size() * view.pitch() * ptrdiff_t{sizeof(float)}};
    };
    int64_t share = 0;
    for (const int run : patches_.runs) {
      for (const Band& band : bands_) {
        kernels_.multiply_float(
            {.left = call.at(Place(reads_[0])) + block.begin * reads_[0].pitch() + band.group * depth_,
             .left_pitch = reads_[0].pitch(),
             .depth = static_cast<int>(depth_),
             .rows = static_cast<int>(block.size()),
             .panel = panel,
             .columns = static_cast<int>(band.columns),
             .output = {terms + band.first, terms_pitch()},
             .ahead = {pixels_of(output_, {next, next + to_gate.size()}, share),
                       slopes_ ? pixels_of(reads_[3], to_gate, share) : Ahead{}}});
        panel += panel_floats();
        ++share;
        if (band.first + band.columns < patches_.run_length()) continue;
        kernels_.training.scatter({{terms, terms_pitch()},
                                   call.at(Place(output_)) + run + band.group * patches_.depth,
                                   &patches_.starts[block.begin],
                                   static_cast<int>(block.size()),
                                   static_cast<int>(patches_.run_length())});
      }
    }
  }

  void gate(const Call& call, Range pixels) const {
    float* const sums = call.at(Place(output_)) + pixels.begin * output_.pitch();
    const View& value = reads_[3];
    kernels_.training.gate(*slopes_, {sums, output_.pitch()},
                           {call.at(Place(value)) + pixels.begin * value.pitch(), value.pitch()},
                           {sums, output_.pitch()}, pixels.size(), output_.shape[1]);
  }

  const Kernels& kernels_;
  std::vector<View> reads_;
  View output_;
  int64_t depth_;   ///< The input channels of a group.
  int64_t places_;  ///< In one image.
  Patches patches_;
  std::vector<Band> bands_;
  int64_t tasks_ = 1;
  std::optional<Slopes> slopes_;
};

}  // namespace

const LayerKind kConvTransposeLayer = tiled_or<ConvTranspose, ConvTransposeLayer, make_tiled_conv>();
const LayerKind kGatedConvTransposeLayer = tiled_or<GatedConvTranspose, ConvTransposeLayer, make_tiled_conv>();

}  // namespace tercel::cpu
