// Products of two activations, as in attention, or with weights that change. One with a constant has become a
// convolution.

#include "ops/matmul.hpp"

#include "backends/cpu/conv/bands.hpp"
#include "ops/gradients.hpp"

namespace tercel::cpu {
namespace {

class MatMulLayer final : public Layer {
 public:
  template <typename Op>
  static bool takes(const Op& /*op*/, const Types& inputs) {
    return inputs[0].size() > 0;
  }
  static OperandLayouts layouts(const Node& /*node*/) {
    return {{Layout::Any, Layout::Any, Layout::RowMajor}, Layout::RowMajor};
  }

  MatMulLayer(const Dense& op, const Site& site) : MatMulLayer(MatMul{}, site) {
    bias_ = Place(site.step.reads[2]);
    activation_ = function_of(op.activation);
    if (op.gate) gate_ = {op.gate->slopes, Place(site.step.reads[3])};
  }

  MatMulLayer(const MatMul& /*op*/, const Site& site)
      : kernels_(site.kernels()),
        left_(site.step.reads[0], site.step.writes[0]),
        right_(site.step.reads[1], site.step.writes[0]),
        output_(site.step.writes[0]),
        rows_(site.step.writes[0].shape.rbegin()[1]),
        depth_(site.step.reads[0].shape.back()),
        columns_(site.step.writes[0].shape.back()),
        bands_(cut_bands(1, columns_, kernels_)) {
    site.step.kernel = "matmul";
    site.step.instruction_flops = static_cast<double>(site.step.flops);
    const Machine& machine = site.workshop.machine;
    const auto rows_in_cache = static_cast<int64_t>(machine.cache_bytes / 4 / sizeof(float)) / depth_;
    constexpr int64_t kLeastRows = 24;  // Fewer would not repay the packing of a panel.
    const int64_t for_threads = ceil_div(2 * machine.threads, std::ssize(left_.starts));
    // Each block of rows packs the panels again, so a wide product is divided by its columns first.
    parts_ = columns_ > rows_ ? std::min(for_threads, std::ssize(bands_)) : 1;
    blocks_ = std::clamp(std::max(ceil_div(for_threads, parts_), rows_ / (rows_in_cache + 1)), int64_t{1},
                         ceil_div(rows_, kLeastRows));
  }

  [[nodiscard]] size_t scratch_bytes() const override {
    return (panel_floats() + (left_.column_stride != 1 ? depth_ * ceil_div(rows_, blocks_) : 0)) * sizeof(float);
  }

  void run(const Call& call) const override {
    call.workers.pool.for_each(
        static_cast<int>(std::ssize(left_.starts) * blocks_ * parts_), [&](int task, int worker) {
          const int64_t block = task / parts_;
          const Range part = Range{0, std::ssize(bands_)}.piece(task % parts_, parts_);
          multiply(call, block / blocks_, Range{0, rows_}.piece(block % blocks_, blocks_),
                   std::span(bands_).subspan(part.begin, part.size()), call.workers.scratch(worker));
        });
  }

 private:
  struct Operand {
    Place place;
    int64_t row_stride;
    int64_t column_stride;
    std::vector<int64_t> starts;  ///< Of the matrix for each of the output's.

    Operand(const View& view, const View& output)
        : place(view), row_stride(view.strides.rbegin()[1]), column_stride(view.strides.back()) {
      const auto leading = [](const auto& all) { return std::vector<int64_t>(all.begin(), all.end() - 2); };
      const Strided matrices = Strided{leading(view.shape), leading(view.strides)}.broadcast_to(leading(output.shape));
      for_each_index(matrices.shape, [&](const auto& index) { starts.push_back(position_of(index, matrices)); });
    }

    [[nodiscard]] Matrix<const float> at(const Call& call, int64_t matrix, int64_t row, int64_t column) const {
      return {call.at(place) + starts[matrix] + row * row_stride + column * column_stride, row_stride, column_stride};
    }
  };

  /// A row for each term, and one for the bias.
  [[nodiscard]] int64_t panel_floats() const { return (depth_ + 1) * kernels_.panel_columns; }

  void multiply(const Call& call, int64_t matrix, Range rows, std::span<const Band> bands, float* panel) const {
    Matrix<const float> left = left_.at(call, matrix, rows.begin, 0);
    if (left.column_stride != 1) {
      float* const packed = panel + panel_floats();
      kernels_.copy_matrix(left, {packed, depth_}, rows.size(), depth_);
      left = {packed, depth_};
    }
    for (const Band& band : bands) {
      fill_panel(kernels_, right_.at(call, matrix, 0, band.first), depth_, band, panel);
      float* const bias = bias_ ? panel + depth_ * band.width : nullptr;
      if (bias_) fill_panel(kernels_, {call.at(*bias_) + band.first}, 1, band, bias);
      const int64_t corner = (matrix * rows_ + rows.begin) * columns_ + band.first;
      float* const output = call.at(output_) + corner;
      kernels_.multiply_float({.left = left.data,
                               .left_pitch = left.row_stride,
                               .depth = static_cast<int>(depth_),
                               .rows = static_cast<int>(rows.size()),
                               .panel = panel,
                               .columns = static_cast<int>(band.columns),
                               .bias = bias,
                               .output = {.data = output, .pitch = columns_, .epilogue = {activation_}}});
      if (!gate_) continue;
      kernels_.training.gate(gate_->first, {output, columns_}, {call.at(gate_->second) + corner, columns_},
                             {output, columns_}, rows.size(), band.columns);
    }
  }

  const Kernels& kernels_;
  Operand left_;
  Operand right_;
  Place output_;
  int64_t rows_;
  int64_t depth_;
  int64_t columns_;
  std::vector<Band> bands_;
  int64_t blocks_ = 1;
  int64_t parts_ = 1;
  std::optional<Place> bias_;
  Function activation_;
  std::optional<std::pair<Slopes, Place>> gate_;
};

}  // namespace

const LayerKind kMatMulLayer = layer_kind<MatMul, MatMulLayer>();
const LayerKind kDenseLayer = layer_kind<Dense, MatMulLayer>();

}  // namespace tercel::cpu
