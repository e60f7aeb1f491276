#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "backends/cpu/workshop.hpp"
#include "ops/elementwise.hpp"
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

  [[nodiscard]] const Kernels& kernels() const { return *workshop.machine.kernels; }
};

/// A step, bound to kernels. Threads share it.
class Layer {
 public:
  virtual ~Layer() = default;
  virtual void run(const Call& call) const = 0;
  /// What each worker needs.
  [[nodiscard]] virtual size_t scratch_bytes() const { return 0; }
};

/// A class of layer: which nodes it takes, and how it wants their operands.
struct LayerKind {
  bool (*takes)(const Operator& op, const Types& inputs);
  OperandLayouts (*layouts)(const Node& node);
  std::unique_ptr<Layer> (*make)(const Site& site);
};

/// Class takes the Ops on Float32 that its optional `takes(op, inputs)` approves.
template <Primitive Op, typename Class>
constexpr LayerKind layer_kind() {
  return {
      [](const Operator& any, const Types& inputs) {
        const Op* const op = any.as<Op>();
        if (op == nullptr || (!inputs.empty() && inputs[0].type != DataType::Float32)) return false;
        if constexpr (requires { Class::takes(*op, inputs); }) return Class::takes(*op, inputs);
        return true;
      },
      Class::layouts,
      [](const Site& site) -> std::unique_ptr<Layer> { return std::make_unique<Class>(*site.step.as<Op>(), site); }};
}

extern const LayerKind kConvLayer, kMatMulLayer, kUnaryLayer, kBinaryLayer, kReduceLayer, kSoftmaxLayer,
    kNormaliseLayer, kPoolLayer, kResizeLayer, kWarpLayer, kGridSampleLayer, kCostVolumeLayer, kImageLayer, kBoxesLayer;
/// Takes any node, and runs its operator's plain evaluation.
extern const LayerKind kPlainLayer;

std::unique_ptr<Layer> make_copy(const Site& site);

constexpr Function function_of(const Unary& unary) {
  if (unary.kind == UnaryKind::Identity) return {};
  if (unary.kind == UnaryKind::Relu) return {.alpha = 0};
  return {unary.kind, unary.alpha, unary.beta};
}

/// The layouts of a layer whose operands are all images.
inline OperandLayouts all_channels_last(const Node& /*node*/) { return {{Layout::ChannelsLast}, Layout::ChannelsLast}; }

}  // namespace tercel::cpu
