// Products of two activations, as in attention. One with a constant has become a convolution.

#include "ops/matmul.hpp"

#include "backends/cpu/layers/layer.hpp"

namespace tercel::cpu {
namespace {

class MatMulLayer final : public Layer {
 public:
  static bool takes(const MatMul& /*op*/, const Types& inputs) { return inputs[0].size() > 0; }
  static OperandLayouts layouts(const Node& /*node*/) { return {{Layout::Any}, Layout::RowMajor}; }

  MatMulLayer(const MatMul& /*op*/, const Site& site)
      : kernels_(site.kernels()),
        left_(site.step.reads[0], site.step.writes[0]),
        right_(site.step.reads[1], site.step.writes[0]),
        output_(site.step.writes[0]),
        rows_(site.step.writes[0].shape.rbegin()[1]),
        depth_(site.step.reads[0].shape.back()),
        columns_(site.step.writes[0].shape.back()) {
    site.step.kernel = "matmul";
    site.step.instruction_flops = static_cast<double>(site.step.flops);
    const Machine& machine = site.workshop.machine;
    const auto rows_in_cache = static_cast<int64_t>(machine.cache_bytes / 4 / sizeof(float)) / depth_;
    constexpr int64_t kLeastRows = 24;  // Fewer would not repay the packing of a panel.
    const int64_t for_threads = ceil_div(2 * machine.threads, std::ssize(left_.starts));
    blocks_ = std::clamp(std::max(for_threads, rows_ / (rows_in_cache + 1)), int64_t{1}, ceil_div(rows_, kLeastRows));
  }

  [[nodiscard]] size_t scratch_bytes() const override {
    return depth_ * (kernels_.panel_columns + (left_.column_stride != 1 ? ceil_div(rows_, blocks_) : 0)) *
           sizeof(float);
  }

  void run(const Call& call) const override {
    call.workers.pool.for_each(static_cast<int>(std::ssize(left_.starts) * blocks_), [&](int task, int worker) {
      multiply(call, task / blocks_, Range{0, rows_}.piece(task % blocks_, blocks_), call.workers.scratch(worker));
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

  void multiply(const Call& call, int64_t matrix, Range rows, float* panel) const {
    Matrix<const float> left = left_.at(call, matrix, rows.begin, 0);
    if (left.column_stride != 1) {
      float* const packed = panel + depth_ * kernels_.panel_columns;
      kernels_.copy_matrix(left, {packed, depth_}, rows.size(), depth_);
      left = {packed, depth_};
    }
    for (int64_t first = 0; first < columns_; first += kernels_.panel_columns) {
      const int64_t columns = std::min<int64_t>(kernels_.panel_columns, columns_ - first);
      const int64_t width = round_up(columns, kernels_.lanes);
      if (columns < width) std::fill_n(panel, depth_ * width, 0.0F);
      kernels_.copy_matrix(right_.at(call, matrix, 0, first), {panel, width}, depth_, columns);
      kernels_.multiply_float(
          {.left = left.data,
           .left_pitch = left.row_stride,
           .depth = static_cast<int>(depth_),
           .rows = static_cast<int>(rows.size()),
           .panel = panel,
           .columns = static_cast<int>(columns),
           .output = {call.at(output_) + (matrix * rows_ + rows.begin) * columns_ + first, columns_}});
    }
  }

  const Kernels& kernels_;
  Operand left_;
  Operand right_;
  Place output_;
  int64_t rows_;
  int64_t depth_;
  int64_t columns_;
  int64_t blocks_ = 1;
};

}  // namespace

const LayerKind kMatMulLayer = layer_kind<MatMul, MatMulLayer>();

}  // namespace tercel::cpu
