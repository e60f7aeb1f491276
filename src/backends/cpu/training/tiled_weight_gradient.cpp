// With y = A^T (U . V) A, where U = G w G^T and V = B x B^T, the gradient by U is the sum over the tiles of
// V . (A dy A^T), and that by the weights is G^T dU G.

#include <array>

#include "backends/cpu/kernels/winograd_forms.hpp"
#include "backends/cpu/training/tiles.hpp"
#include "ops/gradients.hpp"

namespace tercel::cpu {
namespace {

/// G^T . G as one matrix, [position][tap].
constexpr auto kToTaps = [] {
  constexpr ToomCook kRule = kWinogradForms[kTrainingForm].toom_cook();
  std::array<float, size_t{9} * kTilePositions> matrix{};
  for (size_t i = 0; i < matrix.size(); ++i) {
    const size_t tap = i % 9;
    const size_t position = i / 9;
    matrix[i] = static_cast<float>(kRule.g[position / kTileInputs][tap / 3] * kRule.g[position % kTileInputs][tap % 3]);
  }
  return matrix;
}();

constexpr auto kRows = [] {
  std::array<int, kTilePositions> starts{};
  for (int position = 0; position < kTilePositions; ++position) starts[position] = 9 * position;
  return starts;
}();

class TiledWeightGradientLayer final : public Layer {
 public:
  TiledWeightGradientLayer(const Site& site, int64_t side)
      : kernels_(site.kernels()),
        input_(site.step.reads[0], side),
        gradient_(site.step.reads[1], 1),
        weights_(site.step.writes[0]),
        bias_(site.step.writes[1]),
        tiles_(gradient_, input_, site),
        bands_(cut_outer_bands(1, gradient_.channels(), kernels_)),
        width_(bands_.back().width),
        slices_(std::min<int64_t>(site.workshop.machine.threads, tiles_.blocks())) {
    for (int64_t tile = 0; tile < tiles_.most_in_block(); ++tile) tile_starts_.push_back(tile * tiles_.input_pitch());
    site.step.kernel = "winograd 4x4 weight gradient";
    site.step.scratch_bytes = slices_ * slice_floats() * sizeof(float);
  }

  [[nodiscard]] size_t scratch_bytes() const override {
    return kTilePositions * (tiles_.position_step(tiles_.input_pitch()) + tiles_.position_step(width_)) * sizeof(float);
  }

  void run(const Call& call) const override {
    auto* const sums = reinterpret_cast<float*>(call.shared_scratch);
    call.workers.pool.for_each(static_cast<int>(slices_), [&](int slice, int worker) {
      float* const own = sums + slice * slice_floats();
      std::fill_n(own, slice_floats(), 0.0F);
      const Range blocks = Range{0, tiles_.blocks()}.piece(slice, slices_);
      for (int64_t block = blocks.begin; block < blocks.end; ++block)
        add(call, tiles_.block(block), own, call.workers.scratch(worker));
    });
    call.workers.share(
        std::ssize(bands_) * input_.channels(), slices_ * kTilePositions * width_, [&](Range range, float* scratch) {
          for (int64_t index = range.begin; index < range.end; ++index) {
            const int64_t band = index / input_.channels();
            to_weights(call, bands_[band], index % input_.channels(), sums + band * band_floats(), scratch);
          }
        });
  }

 private:
  /// [position][channel][column], and then the bias.
  [[nodiscard]] int64_t band_floats() const { return (kTilePositions * input_.channels() + 1) * width_; }
  [[nodiscard]] int64_t slice_floats() const { return std::ssize(bands_) * band_floats(); }

  void add(const Call& call, Range block, float* sums, float* inputs) const {
    const int64_t input_step = tiles_.position_step(tiles_.input_pitch());
    const int64_t gradient_step = tiles_.position_step(width_);
    float* const gradients = inputs + kTilePositions * input_step;
    tiles_.transform_inputs(call, input_, 0, block, inputs);
    for (const Band& band : bands_) {
      const int64_t matrix = input_.channels() * band.width;
      for (int64_t index = block.begin; index < block.end; ++index) {
        const auto [image, y, x] = tiles_[index];
        const View& view = gradient_.view();
        const GradientTile tile{
            call.at(Place(view)) + image * view.strides[0] + y * view.strides[2] + x * view.pitch() + band.first,
            view.strides[2],
            view.pitch(),
            static_cast<int>(std::min<int64_t>(view.shape[2] - y, kTileOutputs)),
            static_cast<int>(std::min<int64_t>(view.shape[3] - x, kTileOutputs)),
            static_cast<int>(band.columns),
            gradients + (index - block.begin) * band.width,
            gradient_step};
        kernels_.training.transform_gradient(tile);
        add_to_bias(tile, sums + kTilePositions * matrix);
      }
      for (int64_t position = 0; position < kTilePositions; ++position) {
        kernels_.training.add_outer_products({.left = inputs + position * input_step,
                                              .starts = tile_starts_.data(),
                                              .count = static_cast<int>(block.size()),
                                              .rows = static_cast<int>(input_.channels()),
                                              .panel = gradients + position * gradient_step,
                                              .width = static_cast<int>(band.width),
                                              .sums = sums + position * matrix,
                                              .ahead = input_step});
      }
      sums += band_floats();
    }
  }

  void add_to_bias(const GradientTile& tile, float* bias) const {
    constexpr std::array<int, kTileOutputs> kSamePlace{};
    for (int row = 0; row < tile.rows; ++row) {
      kernels_.training.scatter({{tile.corner + row * tile.row_step, tile.column_step},
                                 bias,
                                 kSamePlace.data(),
                                 tile.columns,
                                 tile.channels});
    }
  }

  void to_weights(const Call& call, const Band& band, int64_t channel, const float* sums, float* panel) const {
    const int64_t matrix = input_.channels() * band.width;
    const auto add_slices = [&](int64_t offset, int64_t columns, float* to) {
      kernels_.fold_columns(
          {.from = sums + offset, .pitch = slice_floats(), .rows = slices_, .columns = columns, .to = to});
    };
    if (channel == 0) add_slices(kTilePositions * matrix, band.columns, call.at(bias_) + band.first);
    for (int64_t position = 0; position < kTilePositions; ++position) {
      add_slices(position * matrix + channel * band.width, band.width, panel + position * band.width);
    }
    float* const taps = panel + kTilePositions * band.width;
    std::fill_n(taps, 9 * band.width, 0.0F);
    kernels_.training.add_outer_products(
        {kToTaps.data(), kRows.data(), kTilePositions, 9, panel, static_cast<int>(band.width), taps});
    for (int64_t tap = 0; tap < 9; ++tap) {
      const auto [row, column, own] = input_.origin(tap, channel);
      if (row >= weights_.shape[0] || column >= weights_.shape[1]) continue;
      const int64_t term = (row * weights_.shape[1] + column) * weights_.shape[2] + own;
      std::copy_n(taps + tap * band.width, band.columns,
                  call.at(Place(weights_)) + term * weights_.shape[3] + band.first);
    }
  }

  const Kernels& kernels_;
  Squares input_;
  Squares gradient_;
  View weights_;
  Place bias_;
  Tiles tiles_;
  std::vector<Band> bands_;
  int64_t width_;
  int64_t slices_;  ///< Of the tiles, each with sums of its own.
  std::vector<int> tile_starts_;
};

}  // namespace

std::unique_ptr<Layer> make_tiled_weight_gradient(const Site& site) {
  const Conv& conv = site.step.as<ConvWeightGradient>()->conv;
  if (!suits_tiles(conv.window, conv.groups, site.step.reads[0].shape, site.step.reads[1].shape)) return nullptr;
  return std::make_unique<TiledWeightGradientLayer>(site, conv.window[0].stride);
}

}  // namespace tercel::cpu
