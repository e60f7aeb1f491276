// A 3x3 convolution by Winograd's method. For a block of tiles: transform the input; then, for each panel of filters,
// multiply at each position of a tile, summing over the channels, and transform the products back.

#include <array>

#include "backends/cpu/conv/algorithms.hpp"
#include "backends/cpu/conv/panels.hpp"
#include "backends/cpu/kernels/winograd_forms.hpp"

namespace tercel::cpu {
namespace {

class WinogradConvolution final : public Convolution {
 public:
  WinogradConvolution(const ConvProblem& problem, const ConvMethod& method, const ConvWeights& weights,
                      const Workshop& workshop)
      : Convolution(problem, method, workshop.machine),
        form_(kWinogradForms[method.form]),
        row_starts_(tile_starts(problem.output_height(), problem.rows.dilation, form_.outputs)),
        tile_columns_(column_spans()),
        float_pitch_(round_up(problem.channels, kernels().lanes)),
        pitch_(method.int16() ? rounded_pitch(problem.channels, kernels()) : float_pitch_),
        input_step_(odd_lines(units_per_block() * pitch_)),
        product_step_(odd_lines(units_per_block() * kernels().panel_columns)),
        panels_(problem, weights, int64_t{form_.weights()} * form_.weights(), problem.channels, method.arithmetic,
                workshop,
                [&](int64_t first, int count, int width, float* panel) { pack(weights, first, count, width, panel); }) {
    if (problem.bytes) zeros_ = workshop.padded(std::span(weights.input_zeros, problem.channels)).data();
    const int size = form_.positions();
    const auto weight_of = [&](int position) { return std::min(position, form_.weights() - 1); };
    for (int position = 0; position < size * size; ++position) {
      positions_.push_back({position, weight_of(position / size) * form_.weights() + weight_of(position % size)});
    }
    std::stable_sort(positions_.begin(), positions_.end(), [](Position a, Position b) { return a.matrix < b.matrix; });
  }

  [[nodiscard]] size_t scratch_bytes() const override {
    const int64_t rounding = method().int16() ? float_pitch_ + units_per_block() : 0;
    return positions_.size() * (input_step_ + product_step_ + rounding) * sizeof(float);
  }

 private:
  /// A tile's extent along one axis.
  struct Span {
    int64_t input;  ///< Where it starts; maybe in the padding.
    int first;      ///< Its inputs from `first` to `end` lie in the image.
    int end;
    int64_t output;
    int outputs;
  };
  struct Position {
    int index;
    int matrix;
  };
  /// The arrays in a worker's scratch.
  struct Block {
    float* inputs;    ///< [position][tile][channel]
    float* products;  ///< [position][tile][filter of a panel]
    float* staging;   ///< For int16, [position][channel]: one tile before it is rounded...
    float* scales;    ///< ...and [tile][position].
  };

  /// The tile that starts at `output`, when outputs are wanted up to `end`. It reads no input that they do not need.
  [[nodiscard]] Span span(const WindowAxis& axis, int64_t input_size, int64_t output, int64_t end) const {
    const auto steps = [&](int64_t distance, int most) {
      return static_cast<int>(std::min<int64_t>(most, ceil_div(std::max<int64_t>(distance, 0), axis.dilation)));
    };
    const int64_t input = axis.source(output, 0);
    const int64_t input_end = std::clamp<int64_t>(axis.source(end - 1, 2) + 1, 0, input_size);
    return {input, steps(-input, form_.positions()), steps(input_end - input, form_.positions()), output,
            steps(end - output, form_.outputs)};
  }

  [[nodiscard]] std::vector<Span> column_spans() const {
    const ConvProblem& conv = problem();
    std::vector<Span> spans;
    for (const int64_t start : tile_starts(conv.output_width(), conv.columns.dilation, form_.outputs)) {
      spans.push_back(span(conv.columns, conv.width, start, conv.output_width()));
    }
    return spans;
  }

  [[nodiscard]] int64_t unit_count(int64_t rows) const override {
    return (std::lower_bound(row_starts_.begin(), row_starts_.end(), rows) - row_starts_.begin()) *
           std::ssize(tile_columns_);
  }

  /// Calls `visit(index in the block, row, column)` for each tile.
  template <typename Visit>
  void for_each_tile(const Image& image, Range tiles, const Visit& visit) const {
    const int64_t across = std::ssize(tile_columns_);
    for (int64_t line = tiles.begin / across, tile = tiles.begin; tile < tiles.end; ++line) {
      const Span row = span(problem().rows, problem().height, image.rows.begin + row_starts_[line], image.rows.end);
      for (; tile < std::min(tiles.end, (line + 1) * across); ++tile)
        visit(tile - tiles.begin, row, tile_columns_[tile - line * across]);
    }
  }

  void compute(const Image& image, Range tiles, int64_t part, float* scratch) const override {
    const int64_t positions = std::ssize(positions_);
    Block block{.inputs = scratch, .products = scratch + positions * input_step_};
    block.staging = block.products + positions * product_step_;
    if (method().int16()) block.scales = block.staging + positions * float_pitch_;
    transform_inputs(image, tiles, block);
    const auto panels = panels_.part(part, method().parts);
    for (size_t index = 0; index < panels.size(); ++index) {
      multiply(block, tiles, panels[index], panels[(index + 1) % panels.size()]);
      transform_outputs(block, tiles, panels[index], image);
    }
  }

  void transform_inputs(const Image& image, Range tiles, const Block& block) const {
    const ConvProblem& conv = problem();
    const bool int16 = method().int16();
    InputTile tile{.image = image.input,
                   .zeros = zeros_,
                   .row_step = conv.rows.dilation * conv.row_stride,
                   .column_step = conv.columns.dilation * conv.pitch,
                   .channels = static_cast<int>(conv.channels),
                   .ahead = (conv.columns.dilation == 1 ? form_.outputs * form_.stride : 1) * conv.pitch,
                   .position_step = int16 ? float_pitch_ : input_step_};
    const int positions = static_cast<int>(positions_.size());
    for_each_tile(image, tiles, [&](int64_t index, const Span& row, const Span& column) {
      tile.corner = row.input * conv.row_stride + column.input * conv.pitch;
      tile.first_row = row.first;
      tile.end_row = row.end;
      tile.first_column = column.first;
      tile.end_column = column.end;
      float* const transformed = block.inputs + index * pitch_;
      tile.transformed = int16 ? block.staging : transformed;
      kernels().transform_input(method().form, tile);
      if (int16) {
        kernels().round_rows({block.staging, float_pitch_, nullptr, positions, tile.channels, panels_.gains(),
                              transformed, input_step_, block.scales + index * positions});
      }
    });
  }

  void multiply(const Block& block, Range tiles, const Panels::Panel& panel, const Panels::Panel& next_panel) const {
    const bool int16 = method().int16();
    Product product{.left_pitch = int16 ? 2 * pitch_ : pitch_,
                    .depth = static_cast<int>(int16 ? ceil_div(problem().channels, 2) : problem().channels),
                    .rows = static_cast<int>(tiles.size()),
                    .row_scales_pitch = std::ssize(positions_),
                    .output = {.pitch = panel.width}};
    for (size_t i = 0; i < positions_.size(); ++i) {
      const Position position = positions_[i];
      panel.attach(position.matrix, product);
      product.columns = panel.width;
      product.left = block.inputs + position.index * input_step_;
      if (int16) product.row_scales = block.scales + position.index;
      product.output.data = block.products + position.index * product_step_;

      const bool last = i + 1 == positions_.size();
      const Position next = positions_[last ? 0 : i + 1];
      product.ahead[0] = (last ? next_panel : panel).ahead(next.matrix);
      product.ahead[1] = {block.inputs + next.index * input_step_, tiles.size() * pitch_ * ptrdiff_t{sizeof(float)}};
      product_kernel(method().arithmetic, kernels())(product);
    }
  }

  void transform_outputs(const Block& block, Range tiles, const Panels::Panel& panel, const Image& image) const {
    const Output& output = image.output;
    const ConvProblem& conv = problem();
    const int64_t width = conv.output_width();
    OutputTile tile{.position_step = product_step_,
                    .bias = panel.bias,
                    .channels = panel.columns,
                    .row_step = conv.rows.dilation * width * output.pitch * output.epilogue.output.element_bytes(),
                    .residual_row_step =
                        conv.rows.dilation * width * output.residual_pitch * output.epilogue.residual.element_bytes()};
    for_each_tile(image, tiles, [&](int64_t index, const Span& row, const Span& column) {
      tile.products = block.products + index * panel.width;
      tile.rows = row.outputs;
      tile.columns = column.outputs;
      tile.output = output.at(row.output * width + column.output, panel.first_filter);
      tile.output.pitch *= conv.columns.dilation;
      tile.output.residual_pitch *= conv.columns.dilation;
      kernels().transform_output(method().form, tile);
    });
  }

  void pack(const ConvWeights& weights, int64_t first, int count, int width, float* panel) const {
    const int64_t channels = problem().channels;
    std::array<float, 9 * Panels::kMostColumns> taps{};
    for (int64_t channel = 0; channel < channels; ++channel) {
      for (int column = 0; column < count; ++column) {
        const float step = problem().bytes ? weights.steps[first + column] : 1;
        const float* const filter = weights.weights + ((first + column) * channels + channel) * 9;
        for (int tap = 0; tap < 9; ++tap) taps[tap * width + column] = flushed(step * filter[tap]);
      }
      kernels().transform_filters(method().form, {taps.data(), width, panel + channel * width, channels * width});
    }
  }

  WinogradForm form_;
  const float* zeros_ = nullptr;
  std::vector<int64_t> row_starts_;
  std::vector<Span> tile_columns_;
  std::vector<Position> positions_;  ///< In the order of their weights.
  // In words.
  int64_t float_pitch_;
  int64_t pitch_;
  int64_t input_step_;
  int64_t product_step_;
  Panels panels_;
};

}  // namespace

std::vector<int64_t> tile_starts(int64_t size, int64_t dilation, int64_t outputs) {
  std::vector<int64_t> starts;
  for (int64_t first = 0; first < size; first += dilation * outputs) {
    for (int64_t start = first; start < std::min(size, first + dilation); ++start) starts.push_back(start);
  }
  return starts;
}

std::unique_ptr<Convolution> make_winograd(const ConvProblem& problem, const ConvMethod& method,
                                           const ConvWeights& weights, const Workshop& workshop) {
  return std::make_unique<WinogradConvolution>(problem, method, weights, workshop);
}

}  // namespace tercel::cpu
