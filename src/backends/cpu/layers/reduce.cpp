// Layers that work along a run of neighbouring axes: reductions, softmax and normalisation.

#include "ops/reduce.hpp"

#include "backends/cpu/layers/layer.hpp"

namespace tercel::cpu {
namespace {

/// The input as [outer][count][inner], to be worked on along `count`. Where `inner` is 1, `count` is contiguous.
class AlongAxes : public Layer {
 protected:
  /// An image that another layer made stays NHWC if the work is along its channels or across all its pixels.
  static OperandLayouts layouts_for(const Node& node, const Axes& axes) {
    const Value& input = *node.inputs[0];
    const bool image = input.rank() == 4 && input.producer != nullptr && (axes == Axes{1} || axes == Axes{2, 3});
    const Layout layout = image ? Layout::ChannelsLast : Layout::RowMajor;
    return {{layout}, layout};
  }

  AlongAxes(const Site& site, size_t first_axis, size_t last_axis)
      : kernels(site.kernels()), input(site.step.reads[0]), output(site.step.writes[0]) {
    const View& from = site.step.reads[0];
    const View& to = site.step.writes[0];
    const auto size = [](const View& view, size_t first, size_t end) {
      return element_count(
          {view.shape.begin() + static_cast<ptrdiff_t>(first), view.shape.begin() + static_cast<ptrdiff_t>(end)});
    };
    count = size(from, first_axis, last_axis + 1);
    if (from.is_row_major() && to.is_row_major()) {
      outer = size(from, 0, first_axis);
      inner = count_stride = size(from, last_axis + 1, from.shape.size());
      input_stride = count * inner;
      output_stride = size(to, first_axis, to.shape.size());
    } else if (first_axis == 1) {
      outer = from.shape[0] * size(from, 2, 4);
      input_stride = from.pitch();
      output_stride = to.pitch();
    } else {
      outer = from.shape[0];
      inner = from.shape[1];
      count_stride = from.pitch();
      input_stride = from.strides[0];
      output_stride = to.strides[0];
    }
  }

  [[nodiscard]] bool by_rows() const { return inner == 1 && count_stride == 1; }

  /// Calls `body(from, to, columns)` on strips of columns.
  template <typename Body>
  void for_each_strip(const Call& call, const Body& body) const {
    const int64_t width = kernels.panel_columns;
    const int64_t strips = ceil_div(inner, width);
    call.workers.share(outer * strips, count * width, [&](Range range, float* /*scratch*/) {
      for (int64_t index = range.begin; index < range.end; ++index) {
        const int64_t column = index % strips * width;
        body(call.at(input) + index / strips * input_stride + column,
             call.at(output) + index / strips * output_stride + column, std::min(width, inner - column));
      }
    });
  }

  /// Calls `body(from, to, rows, scratch)` on blocks of at most `most_rows` rows.
  template <typename Body>
  void for_each_block(const Call& call, int64_t most_rows, const Body& body) const {
    call.workers.share(outer, count, [&](Range range, float* scratch) {
      for (int64_t row = range.begin; row < range.end; row += most_rows) {
        body(call.at(input) + row * input_stride, call.at(output) + row * output_stride,
             std::min(most_rows, range.end - row), scratch);
      }
    });
  }

  const Kernels& kernels;
  Place input;
  Place output;
  int64_t outer = 1;
  int64_t count = 1;
  int64_t inner = 1;
  int64_t count_stride = 1;
  int64_t input_stride = 0;  ///< Along `outer`.
  int64_t output_stride = 0;
};

class ReduceLayer final : public AlongAxes {
 public:
  static bool takes(const Reduce& op, const Types& inputs) {
    return inputs[0].size() > 0 && !op.axes.empty() && op.axes.back() - op.axes.front() + 1 == op.axes.size();
  }
  static OperandLayouts layouts(const Node& node) { return layouts_for(node, node.as<Reduce>()->axes); }

  ReduceLayer(const Reduce& op, const Site& site)
      : AlongAxes(site, op.axes.front(), op.axes.back()),
        kind_(operation_of(op.kind)),
        scale_(op.kind == ReduceKind::Mean ? 1.0F / static_cast<float>(count) : 1) {
    site.step.kernel = "reduce";
  }

  void run(const Call& call) const override {
    if (by_rows()) {
      for_each_block(call, output_stride == 1 ? outer : 1,
                     [&](const float* from, float* to, int64_t rows, float* /*scratch*/) {
                       kernels.fold_rows({kind_, scale_, from, input_stride, rows, count, to});
                     });
    } else {
      for_each_strip(call, [&](const float* from, float* to, int64_t columns) {
        kernels.fold_columns({kind_, scale_, from, count_stride, count, columns, to});
      });
    }
  }

 private:
  static BinaryKind operation_of(ReduceKind kind) {
    switch (kind) {
      case ReduceKind::Max: return BinaryKind::Max;
      case ReduceKind::Min: return BinaryKind::Min;
      case ReduceKind::Product: return BinaryKind::Mul;
      default: return BinaryKind::Add;
    }
  }

  BinaryKind kind_;
  float scale_;
};

class SoftmaxLayer final : public AlongAxes {
 public:
  static OperandLayouts layouts(const Node& node) { return layouts_for(node, {node.as<Softmax>()->axis}); }

  SoftmaxLayer(const Softmax& op, const Site& site) : AlongAxes(site, op.axis, op.axis) {
    site.step.kernel = "softmax";
  }

  [[nodiscard]] size_t scratch_bytes() const override { return kTurnedRows * kernels.lanes * sizeof(float); }

  void run(const Call& call) const override {
    if (!by_rows()) {
      for_each_strip(call, [&](const float* from, float* to, int64_t columns) {
        kernels.softmax_columns(from, to, count_stride, count, columns);
      });
    } else if (count < kernels.lanes && outer >= kernels.lanes) {
      // Short rows would leave most lanes empty, so they are turned into columns.
      for_each_block(call, kTurnedRows, [&](const float* from, float* to, int64_t rows, float* turned) {
        kernels.copy_matrix({from, 1, input_stride}, {turned, kTurnedRows}, count, rows);
        kernels.softmax_columns(turned, turned, kTurnedRows, count, rows);
        kernels.copy_matrix({turned, 1, kTurnedRows}, {to, output_stride}, rows, count);
      });
    } else {
      for_each_block(call, 1, [&](const float* from, float* to, int64_t /*rows*/, float* /*scratch*/) {
        kernels.softmax_row(from, to, count);
      });
    }
  }

 private:
  static constexpr int64_t kTurnedRows = 128;
};

class NormaliseLayer final : public AlongAxes {
 public:
  static OperandLayouts layouts(const Node& /*node*/) { return {{Layout::RowMajor}, Layout::RowMajor}; }

  NormaliseLayer(const Normalise& op, const Site& site)
      : AlongAxes(site, op.first_axis, site.step.reads[0].shape.size() - 1), epsilon_(op.epsilon) {
    site.step.kernel = "normalise";
  }

  void run(const Call& call) const override {
    for_each_block(call, 1, [&](const float* from, float* to, int64_t /*rows*/, float* /*scratch*/) {
      kernels.normalise_row(from, to, count, epsilon_);
    });
  }

 private:
  float epsilon_;
};

}  // namespace

const LayerKind kReduceLayer = layer_kind<Reduce, ReduceLayer>();
const LayerKind kSoftmaxLayer = layer_kind<Softmax, SoftmaxLayer>();
const LayerKind kNormaliseLayer = layer_kind<Normalise, NormaliseLayer>();

}  // namespace tercel::cpu
