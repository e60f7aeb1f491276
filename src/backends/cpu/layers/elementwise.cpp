// Copies and functions of elements, on operands with any strides.

#include <array>
#include <cstring>

#include "backends/cpu/layers/layer.hpp"
#include "ops/gradients.hpp"

namespace tercel::cpu {
namespace {

/// Cuts operands of one shape into small matrices. The first operand is the target.
template <size_t kOperands>
class Tiling {
 public:
  static constexpr int64_t kTileElements = 4096;

  explicit Tiling(std::array<Strided, kOperands> operands) {
    coalesce(operands);
    const size_t rank = operands[0].shape.size();
    for (size_t axis = 0; axis < rank; ++axis) {
      Axis& own = outer_.emplace_back(Axis{operands[0].shape[axis]});
      for (size_t i = 0; i < kOperands; ++i) own.strides[i] = operands[i].strides[axis];
    }
    columns_ = take_axis(std::ssize(outer_) - 1);
    // If a source is not contiguous along the columns, the axis along which it is makes the rows: a transposition.
    int64_t row_axis = std::ssize(outer_) - 1;
    bool transposes = false;
    for (size_t i = 1; i < kOperands; ++i) {
      for (size_t axis = 0; axis < outer_.size() && columns_.strides[i] > 1; ++axis) {
        if (outer_[axis].strides[i] == 1) row_axis = static_cast<int64_t>(axis), transposes = true;
      }
    }
    rows_ = take_axis(row_axis);
    constexpr int64_t kSquare = 64;
    tile_columns_ = std::clamp<int64_t>(columns_.size, 1, transposes ? kSquare : kTileElements);
    tile_rows_ = kTileElements / tile_columns_;
    if (tile_rows_ > kSquare) tile_rows_ -= tile_rows_ % kSquare;
  }

  /// Calls `body(matrices, rows, columns, scratch)` for each tile.
  template <typename Element, typename Body>
  void for_each_tile(const std::array<Element*, kOperands>& starts, const Workers& workers, const Body& body) const {
    const int64_t across = ceil_div(columns_.size, tile_columns_);
    const int64_t down = ceil_div(rows_.size, tile_rows_);
    int64_t count = across * down;
    for (const Axis& axis : outer_) count *= axis.size;
    workers.share(count, std::min(tile_rows_, rows_.size) * tile_columns_, [&](Range tiles, float* scratch) {
      for (int64_t tile = tiles.begin; tile < tiles.end; ++tile) {
        const int64_t column = tile % across * tile_columns_;
        const int64_t row = tile / across % down * tile_rows_;
        std::array<Matrix<Element>, kOperands> matrices;
        for (size_t i = 0; i < kOperands; ++i) {
          matrices[i] = {starts[i] + row * rows_.strides[i] + column * columns_.strides[i], rows_.strides[i],
                         columns_.strides[i]};
        }
        int64_t rest = tile / across / down;
        for (auto axis = outer_.rbegin(); rest > 0; rest /= axis->size, ++axis) {
          for (size_t i = 0; i < kOperands; ++i) matrices[i].data += rest % axis->size * axis->strides[i];
        }
        body(matrices, std::min(tile_rows_, rows_.size - row), std::min(tile_columns_, columns_.size - column),
             scratch);
      }
    });
  }

 private:
  struct Axis {
    int64_t size = 1;
    std::array<int64_t, kOperands> strides{};
  };

  Axis take_axis(int64_t index) {
    if (index < 0) return {};
    const Axis axis = outer_[index];
    outer_.erase(outer_.begin() + index);
    return axis;
  }

  std::vector<Axis> outer_;
  Axis rows_;
  Axis columns_;
  int64_t tile_rows_ = 1;
  int64_t tile_columns_ = 1;
};

Matrix<const float> readable(const Matrix<float>& matrix) {
  return {matrix.data, matrix.row_stride, matrix.column_stride};
}

/// Moves elements of the size of Word.
template <typename Word>
class CopyLayer final : public Layer {
 public:
  explicit CopyLayer(const Site& site)
      : kernels_(site.kernels()),
        to_(site.step.writes[0]),
        from_(site.step.reads[0]),
        tiling_({site.step.writes[0], site.step.reads[0]}) {}

  void run(const Call& call) const override {
    tiling_.for_each_tile<Word>({call.at<Word>(to_), call.at<Word>(from_)}, call.workers,
                                [&](const auto& tile, int64_t rows, int64_t columns, float* /*scratch*/) {
                                  copy(tile[1], tile[0], rows, columns);
                                });
  }

 private:
  void copy(Matrix<Word> from, Matrix<Word> to, int64_t rows, int64_t columns) const {
    if constexpr (std::is_same_v<Word, float>) {
      kernels_.copy_matrix(readable(from), to, rows, columns);
    } else {
      if constexpr (std::is_same_v<Word, uint8_t>) {
        if (from.column_stride == 1 && to.column_stride == 1)
          return copy_bytes({from.data, from.row_stride}, to, rows, columns);
      }
      for (int64_t row = 0; row < rows; ++row) {
        for (int64_t column = 0; column < columns; ++column) {
          std::memcpy(&to.data[row * to.row_stride + column * to.column_stride],
                      &from.data[row * from.row_stride + column * from.column_stride], sizeof(Word));
        }
      }
    }
  }

  const Kernels& kernels_;
  Place to_;
  Place from_;
  Tiling<2> tiling_;
};

/// A function of kSources float operands. Tiles whose rows are not contiguous pass through scratch.
template <size_t kSources>
class ElementwiseLayer : public Layer {
 public:
  static OperandLayouts layouts(const Node& /*node*/) { return {{Layout::Any}, Layout::Any}; }

  [[nodiscard]] size_t scratch_bytes() const override { return kOperands * kTileElements * sizeof(float); }

  void run(const Call& call) const override {
    std::array<float*, kOperands> starts{};
    for (size_t i = 0; i < kOperands; ++i) starts[i] = call.at(places_[i]);
    tiling_.for_each_tile(starts, call.workers, [&](const Tile& given, int64_t rows, int64_t columns, float* scratch) {
      Tile tile = given;
      for (size_t i = 0; i < kOperands; ++i) {
        const bool broadcast = takes_broadcasts() && i > 0 && tile[i].column_stride == 0;
        if (tile[i].column_stride == 1 || broadcast) continue;
        tile[i] = {scratch + i * kTileElements, columns};
        if (i > 0) kernels_.copy_matrix(readable(given[i]), tile[i], rows, columns);
      }
      apply(kernels_, tile, rows, columns);
      if (tile[0].data != given[0].data) kernels_.copy_matrix(readable(tile[0]), given[0], rows, columns);
    });
  }

 protected:
  static constexpr size_t kOperands = kSources + 1;
  using Tile = std::array<Matrix<float>, kOperands>;

  explicit ElementwiseLayer(const Site& site) : kernels_(site.kernels()), tiling_(operands_of(site.step)) {
    site.step.kernel = "elementwise";
    places_[0] = Place(site.step.writes[0]);
    for (size_t i = 0; i < kSources; ++i) places_[i + 1] = Place(site.step.reads[i]);
  }

  [[nodiscard]] virtual bool takes_broadcasts() const { return false; }
  virtual void apply(const Kernels& kernels, const Tile& tile, int64_t rows, int64_t columns) const = 0;

 private:
  static constexpr int64_t kTileElements = Tiling<kOperands>::kTileElements;

  static std::array<Strided, kOperands> operands_of(const Step& step) {
    std::array<Strided, kOperands> operands{step.writes[0]};
    for (size_t i = 0; i < kSources; ++i) operands[i + 1] = step.reads[i].broadcast_to(step.writes[0].shape);
    return operands;
  }

  const Kernels& kernels_;
  std::array<Place, kOperands> places_;
  Tiling<kOperands> tiling_;
};

class UnaryLayer final : public ElementwiseLayer<1> {
 public:
  UnaryLayer(const Unary& op, const Site& site) : ElementwiseLayer(site), function_(function_of(op)) {}

 private:
  void apply(const Kernels& kernels, const Tile& tile, int64_t rows, int64_t columns) const override {
    kernels.finish(tile[1].data, tile[1].row_stride, static_cast<int>(rows), static_cast<int>(columns),
                   {.data = tile[0].data, .pitch = tile[0].row_stride, .epilogue = {.first = function_}}, 0, 0);
  }

  Function function_;
};

class BinaryLayer final : public ElementwiseLayer<2> {
 public:
  static bool takes(const Binary& op, const Types& /*inputs*/) { return !is_comparison(op.kind); }

  BinaryLayer(const Binary& op, const Site& site) : ElementwiseLayer(site), kind_(op.kind) {}

 private:
  [[nodiscard]] bool takes_broadcasts() const override { return true; }
  void apply(const Kernels& kernels, const Tile& tile, int64_t rows, int64_t columns) const override {
    if (has_vector_form(kind_))
      return kernels.combine(kind_, readable(tile[1]), readable(tile[2]), tile[0], rows, columns);
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t column = 0; column < columns; ++column) {
        const auto at = [&](const Matrix<float>& m) -> float& {
          return m.data[row * m.row_stride + column * m.column_stride];
        };
        at(tile[0]) = binary(kind_, at(tile[1]), at(tile[2]));
      }
    }
  }

  BinaryKind kind_;
};

class GateLayer final : public ElementwiseLayer<2> {
 public:
  GateLayer(const Gate& op, const Site& site) : ElementwiseLayer(site), slopes_(op.slopes) {}

 private:
  void apply(const Kernels& kernels, const Tile& tile, int64_t rows, int64_t columns) const override {
    kernels.training.gate(slopes_, readable(tile[1]), readable(tile[2]), tile[0], rows, columns);
  }

  Slopes slopes_;
};

}  // namespace

const LayerKind kUnaryLayer = layer_kind<Unary, UnaryLayer>();
const LayerKind kBinaryLayer = layer_kind<Binary, BinaryLayer>();
const LayerKind kGateLayer = layer_kind<Gate, GateLayer>();

// Every value is stored in its own type here, so no copy converts.
std::unique_ptr<Layer> make_copy(const Site& site) {
  site.step.kernel = "copy";
  switch (size_of(site.step.writes[0].type)) {
    case 1: return std::make_unique<CopyLayer<uint8_t>>(site);
    case 2: return std::make_unique<CopyLayer<uint16_t>>(site);
    case 4: return std::make_unique<CopyLayer<float>>(site);
    default: return std::make_unique<CopyLayer<uint64_t>>(site);
  }
}

}  // namespace tercel::cpu
