#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "backends/cpu/workshop.hpp"
#include "ops/elementwise.hpp"
#include "ops/quantise.hpp"
#include "ops/window.hpp"
#include "runtime/backend.hpp"

namespace tercel::cpu {

/// Where a view starts.
struct Place {
  size_t buffer = 0;
  ptrdiff_t byte_offset = 0;

  Place() = default;
  explicit Place(const View& view)
      : buffer(view.buffer), byte_offset(view.offset * static_cast<ptrdiff_t>(size_of(view.type))) {}
};

/// What a layer is given on each run.
struct Call {
  std::span<std::byte* const> buffers;
  const Frame& frame;
  const Workers& workers;
  std::byte* shared_scratch = nullptr;  ///< Of the size that the layer set in its step.

  template <typename T = float>
  [[nodiscard]] T* at(Place place) const {
    return reinterpret_cast<T*>(buffers[place.buffer] + place.byte_offset);
  }
};

/// What a layer is made from. It names its kernel in `step`, and may ask for scratch there.
struct Site {
  Step& step;
  const std::vector<Buffer>& buffers;
  const BackendOptions& options;
  const Workshop& workshop;
  bool in_strips = false;

  [[nodiscard]] const Kernels& kernels() const { return *workshop.machine.kernels; }
};

/// A step, bound to kernels. Threads share it.
class Layer {
 public:
  virtual ~Layer() = default;
  virtual void run(const Call& call) const = 0;
  /// For a layer that gave a RowPlan: some of the output's rows, on the calling thread.
  virtual void run_rows(const Call& /*call*/, Range /*rows*/, float* /*scratch*/) const {}
  /// What each worker needs.
  [[nodiscard]] virtual size_t scratch_bytes() const { return 0; }
};

/// How a step on single images would run in strips of rows. Operands after the first are read row for row.
struct RowPlan {
  WindowAxis window;       ///< Onto the rows of the first operand.
  int64_t strip_rows = 1;  ///< Enough to be efficient.
  int64_t tile_rows = 1;   ///< Fewer take as long.
  double cycles_per_row = 0;
  double cycles_to_start = 0;  ///< For each worker to fetch the weights.
  double cycles_alone = 0;     ///< On all threads, without strips.
  double working_bytes = 0;    ///< Weights and scratch.

  /// A short strip is less efficient than a full one.
  [[nodiscard]] double cycles_for(int64_t rows) const {
    constexpr double kCyclesPerStrip = 200;
    const int64_t strips = ceil_div(rows, strip_rows);
    const int64_t computed = round_up(rows, tile_rows);
    return (static_cast<double>(computed) + 0.2 * static_cast<double>(strips * strip_rows - computed)) *
               cycles_per_row +
           static_cast<double>(strips) * kCyclesPerStrip;
  }

  /// A strip's last input rows are copied for the next strip, so a strip should have more than those.
  static int64_t least_rows(const WindowAxis& window) {
    return std::max<int64_t>(1, ceil_div(2 * std::max<int64_t>(0, window.reach() - window.stride), window.stride));
  }
};

/// A class of layer: which nodes it takes, and how it wants their operands.
struct LayerKind {
  bool (*takes)(const Operator& op, const Types& inputs);
  OperandLayouts (*layouts)(const Node& node);
  std::unique_ptr<Layer> (*make)(const Site& site);
  std::optional<RowPlan> (*plan_rows)(const Site& site) = nullptr;
};

/// Class takes the Ops on Float32, and with `kTakesBytes` on UInt8, that its optional `takes(op, inputs)` approves.
/// `plan_rows` is optional too.
template <Primitive Op, typename Class>
constexpr LayerKind layer_kind() {
  LayerKind kind{
      [](const Operator& any, const Types& inputs) {
        const Op* const op = any.as<Op>();
        const DataType type = inputs.empty() ? DataType::Float32 : inputs[0].type;
        constexpr bool kBytes = requires { Class::kTakesBytes; };
        if (op == nullptr || (type != DataType::Float32 && !(kBytes && type == DataType::UInt8))) return false;
        if constexpr (requires { Class::takes(*op, inputs); }) return Class::takes(*op, inputs);
        return true;
      },
      Class::layouts,
      [](const Site& site) -> std::unique_ptr<Layer> { return std::make_unique<Class>(*site.step.as<Op>(), site); }};
  if constexpr (requires(const Op& op, const Site& site) { Class::plan_rows(op, site); }) {
    kind.plan_rows = [](const Site& site) -> std::optional<RowPlan> {
      return Class::plan_rows(*site.step.as<Op>(), site);
    };
  }
  return kind;
}

extern const LayerKind kConvLayer, kMatMulLayer, kDenseLayer, kUnaryLayer, kBinaryLayer, kGateLayer, kReduceLayer,
    kSoftmaxLayer, kNormaliseLayer, kPoolLayer, kResizeLayer, kWarpLayer, kGridSampleLayer, kCostVolumeLayer,
    kImageLayer, kBoxesLayer, kRoundedLayer, kCastLayer, kQuantiseLayer, kDequantiseLayer;
/// Takes any node, and runs its operator's plain evaluation.
extern const LayerKind kPlainLayer;

std::unique_ptr<Layer> make_copy(const Site& site);

constexpr Function function_of(const Unary& unary) {
  if (unary.kind == UnaryKind::Identity) return {};
  if (unary.kind == UnaryKind::Relu) return {.alpha = 0};
  return {unary.kind, unary.alpha, unary.beta};
}

/// The kernels' tables for turning bytes into reals, and reals into bytes. Null for an empty grid.
ByteScale to_reals(const Grid& grid, const Workshop& workshop);
ByteScale to_bytes(const Grid& grid, const Workshop& workshop);

/// The layouts of a layer whose operands are all images.
inline OperandLayouts all_channels_last(const Node& /*node*/) { return {{Layout::ChannelsLast}, Layout::ChannelsLast}; }

}  // namespace tercel::cpu
