// A convolution from squares to pixels, or its transpose: a convolution from pixels to squares, with the window
// mirrored and the input padded.

#include "backends/cpu/training/tiles.hpp"
#include "ops/gradients.hpp"

namespace tercel::cpu {
namespace {

class TiledConvLayer final : public Layer {
 public:
  TiledConvLayer(const Site& site, int64_t side, bool transposed, const Epilogue& epilogue,
                 std::optional<Slopes> slopes)
      : kernels_(site.kernels()),
        reads_(site.step.reads),
        transposed_(transposed),
        epilogue_(epilogue),
        slopes_(slopes),
        input_(reads_[0], transposed ? 1 : side),
        output_(site.step.writes[0], transposed ? side : 1),
        tiles_(output_, input_, site),
        bands_(cut_bands(std::ssize(output_.chunks()), output_.chunks().front().channels, kernels_)),
        width_(bands_.back().width) {
    site.step.kernel = "winograd 4x4, packed each run";
    site.step.scratch_bytes = bands_.size() * panel_floats() * sizeof(float);
  }

  [[nodiscard]] size_t scratch_bytes() const override {
    const int64_t block = kTilePositions * (tiles_.position_step(tiles_.input_pitch()) + tiles_.position_step(width_));
    return std::max(block, 9 * input_.channels() * width_) * sizeof(float);
  }

  void run(const Call& call) const override {
    auto* const panels = reinterpret_cast<float*>(call.shared_scratch);
    call.workers.pool.for_each(static_cast<int>(bands_.size()), [&](int band, int worker) {
      pack(call, bands_[band], panels + band * panel_floats(), call.workers.scratch(worker));
    });
    call.workers.pool.for_each(static_cast<int>(tiles_.blocks()), [&](int block, int worker) {
      compute(call, tiles_.block(block), panels, call.workers.scratch(worker));
    });
  }

 private:
  /// [position][channel][column], and then the bias.
  [[nodiscard]] int64_t panel_floats() const { return (kTilePositions * input_.channels() + 1) * width_; }

  /// `taps` becomes [channel][tap][column], with zeros where the original window has ended.
  void pack(const Call& call, const Band& band, float* panel, float* taps) const {
    const View& weights = reads_[1];
    const int64_t depth = input_.channels();
    const int64_t first = output_.chunks()[band.group].first + band.first;
    const int64_t rows = reads_[0].shape[1];
    const int64_t outputs = output_.view().shape[1];
    float* const bias = panel + kTilePositions * depth * band.width;
    std::fill_n(taps, 9 * depth * band.width, 0.0F);
    std::fill_n(bias, band.width, 0.0F);
    for (int64_t column = 0, count = 0; column < band.columns; column += count) {
      const int64_t output = (first + column) % outputs;
      count = std::min(outputs - output, band.columns - column);
      std::copy_n(call.at(Place(reads_[2])) + output, count, bias + column);
      for (int64_t index = 0; index < 9 * depth / rows; ++index) {
        const int64_t tap = index % 9;
        const int64_t channel = index / 9 * rows;
        const Squares::Origin origin =
            transposed_ ? output_.origin(8 - tap, first + column) : input_.origin(tap, channel);
        if (origin.row >= weights.shape[2] || origin.column >= weights.shape[3]) continue;
        const int64_t output_stride = weights.strides[transposed_ ? 1 : 0];
        const float* const from = call.at(Place(weights)) + origin.row * weights.strides[2] +
                                  origin.column * weights.strides[3] + output * output_stride;
        kernels_.copy_matrix({from, weights.strides[transposed_ ? 0 : 1], output_stride},
                             {taps + (9 * channel + tap) * band.width + column, 9 * band.width}, rows, count);
      }
    }
    for (int64_t channel = 0; channel < depth; ++channel) {
      kernels_.transform_filters(kTrainingForm, {taps + 9 * channel * band.width, static_cast<int>(band.width),
                                                 panel + channel * band.width, depth * band.width});
    }
  }

  void compute(const Call& call, Range block, const float* panel, float* inputs) const {
    const int64_t input_step = tiles_.position_step(tiles_.input_pitch());
    const int64_t product_step = tiles_.position_step(width_);
    float* const products = inputs + kTilePositions * input_step;
    tiles_.transform_inputs(call, input_, transposed_ ? 2 : 0, block, inputs);
    for (const Band& band : bands_) {
      const int64_t matrix = input_.channels() * band.width;
      for (int64_t position = 0; position < kTilePositions; ++position) {
        kernels_.multiply_float({.left = inputs + position * input_step,
                                 .left_pitch = tiles_.input_pitch(),
                                 .depth = static_cast<int>(input_.channels()),
                                 .rows = static_cast<int>(block.size()),
                                 .panel = panel + position * matrix,
                                 .columns = static_cast<int>(band.width),
                                 .output = {products + position * product_step, band.width},
                                 .ahead = {{panel + (position + 1) * matrix, matrix * ptrdiff_t{sizeof(float)}}}});
      }
      for (int64_t tile = block.begin; tile < block.end; ++tile) {
        finish(call, tiles_[tile], band,
               {.products = products + (tile - block.begin) * band.width,
                .position_step = product_step,
                .bias = panel + kTilePositions * matrix,
                .channels = static_cast<int>(band.columns)});
      }
      panel += panel_floats();
    }
  }

  void finish(const Call& call, const Tiles::Tile& at, const Band& band, OutputTile tile) const {
    const Squares::Chunk& chunk = output_.chunks()[band.group];
    tile.rows = static_cast<int>(std::min<int64_t>(chunk.height - at.y, kTileOutputs));
    tile.columns = static_cast<int>(std::min<int64_t>(chunk.width - at.x, kTileOutputs));
    if (tile.rows <= 0 || tile.columns <= 0) return;
    // The residual and the gate's values have the output's pitch.
    const int64_t corner = at.image * output_.view().strides[0] + at.y * output_.row_step() +
                           at.x * output_.column_step() + chunk.offset + band.first;
    float* const results = call.at(Place(output_.view())) + corner;
    const float* const other = reads_.size() > 3 ? call.at(Place(reads_[3])) + corner : nullptr;
    const int64_t pitch = output_.column_step();
    tile.output = {results, pitch, slopes_ ? nullptr : other, pitch, epilogue_};
    tile.row_step = tile.residual_row_step = output_.row_step() * ptrdiff_t{sizeof(float)};
    kernels_.transform_output(kTrainingForm, tile);
    for (int64_t row = 0, offset = 0; slopes_ && row < tile.rows; ++row, offset += output_.row_step()) {
      for (int64_t ahead = kTileOutputs; ahead < 2 * kTileOutputs; ++ahead) {
        for (int64_t line = 0; line < band.columns; line += whole_lines(1))
          __builtin_prefetch(other + offset + ahead * pitch + line);
      }
      kernels_.training.gate(*slopes_, {results + offset, pitch}, {other + offset, pitch}, {results + offset, pitch},
                             tile.columns, band.columns);
    }
  }

  const Kernels& kernels_;
  std::vector<View> reads_;
  bool transposed_;
  Epilogue epilogue_;
  std::optional<Slopes> slopes_;
  Squares input_;
  Squares output_;
  Tiles tiles_;
  std::vector<Band> bands_;  ///< Each chunk of the output is a group.
  int64_t width_;
};

}  // namespace

std::unique_ptr<Layer> make_tiled_conv(const Site& site) {
  const Step& step = site.step;
  const View& input = step.reads[0];
  const View& output = step.writes[0];
  if (step.reads.size() > 3 && step.reads[3].pitch() != output.pitch()) return nullptr;
  if (const auto* op = step.as<FusedConv>()) {
    if (!suits_tiles(op->conv.window, op->conv.groups, input.shape, output.shape)) return nullptr;
    return std::make_unique<TiledConvLayer>(site, op->conv.window[0].stride, false,
                                            Epilogue{function_of(op->activation), function_of(op->after)},
                                            std::nullopt);
  }
  const auto* gated = step.as<GatedConvTranspose>();
  const ConvTranspose& op = gated != nullptr ? gated->conv : *step.as<ConvTranspose>();
  if (!suits_tiles(op.window, op.groups, output.shape, input.shape)) return nullptr;
  return std::make_unique<TiledConvLayer>(site, op.window[0].stride, true, Epilogue{},
                                          gated != nullptr ? std::optional(gated->gate.slopes) : std::nullopt);
}

}  // namespace tercel::cpu
