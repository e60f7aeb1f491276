#include "backends/cuda/lowering.hpp"

#include <algorithm>
#include <array>

#include "ops/conv.hpp"
#include "ops/cost_volume.hpp"
#include "ops/custom.hpp"
#include "ops/detect_boxes.hpp"
#include "ops/gradients.hpp"
#include "ops/movement.hpp"
#include "ops/pool.hpp"
#include "ops/render_pair.hpp"
#include "ops/resize.hpp"
#include "ops/sample.hpp"
#include "ops/training.hpp"
#include "passes/rules.hpp"
#include "runtime/lowering.hpp"

namespace tercel::cuda {
namespace {

bool is_piecewise_linear(const Unary& unary) {
  const auto activation = fast_activation(unary);
  return activation && activation->kind <= Activation::Kind::Leaky;
}

/// A fused activation that the kernels lack becomes a node again.
Patch release_activation(Graph& graph, const Node& node) {
  if (const auto* volume = node.as<CostVolume>(); volume != nullptr && !fast_activation(volume->activation)) {
    return replace(node, graph.add(volume->activation, {graph.add(CostVolume{volume->radius}, node.inputs)}));
  }
  const auto* fused = node.as<FusedConv>();
  if (fused == nullptr) return {};
  if (!is_piecewise_linear(fused->after)) {
    return replace(node, graph.add(fused->after, {graph.add(FusedConv{fused->conv, fused->activation}, node.inputs)}));
  }
  if (fast_activation(fused->activation)) return {};
  const Value* sum = graph.add(FusedConv{fused->conv}, {node.inputs.begin(), node.inputs.begin() + 3});
  const Value* result = graph.add(fused->activation, {sum});
  if (node.inputs.size() == 4) result = graph.add(Binary{BinaryKind::Add}, {result, node.inputs[3]});
  return replace(node, fused->after == Unary{} ? result : graph.add(fused->after, {result}));
}

bool pads_only_pixels(const Pad& pad) {
  return pad.before.size() == 4 && pad.before[0] + pad.before[1] + pad.after[0] + pad.after[1] == 0;
}

/// Pad that reflects, repeats or wraps an image's rows and columns -> Resize with one tap.
Patch pad_as_resize(Graph& graph, const Node& node) {
  const auto* pad = node.as<Pad>();
  if (pad == nullptr || pad->mode == PadMode::Constant) return {};
  const auto taps = [&](size_t axis) {
    Taps result = Taps::repeating(node.output()->shape[axis]);
    for (int32_t& source : result.sources)
      source = pad->source(source - pad->before[axis], node.inputs[0]->shape[axis]);
    return result;
  };
  return replace(node, graph.add(Resize{taps(2), taps(3)}, {node.inputs[0]}));
}

/// In half precision, float16 holds what tensor cores read and what convolutions pass on towards them. Everything else
/// stays in float32: attention, normalisation, coordinates, and the tail that decodes boxes.
class Layouts final : public LayoutRules {
 public:
  Layouts(const Graph& graph, const Target& target) : target_(target), half_(graph.value_count()) {
    if (!target.half()) return;
    std::vector<bool> precedes_products(graph.value_count());
    std::for_each(graph.nodes().rbegin(), graph.nodes().rend(), [&](const Node* node) {
      const size_t output = node->output()->id;
      if (multiplies(*node) && precedes_products[output]) half_[output] = true;
      for (size_t i = 0; i < node->inputs.size(); ++i) {
        const size_t input = node->inputs[i]->id;
        if (needs_float(*node, i)) continue;
        if (multiplies(*node) || precedes_products[output]) precedes_products[input] = true;
        if (multiplies(*node) || (half_[output] && passes_on(*node, i))) half_[input] = true;
      }
    });
  }

  [[nodiscard]] OperandLayouts layouts(const Node& node) const override {
    return find_binding(*node.op)->layouts(node, target_);
  }

  [[nodiscard]] DataType storage(const Value& value) const override {
    const bool is_free = value.made_by<DetectBoxes>() == nullptr && value.made_by<Custom>() == nullptr &&
                         value.made_by<CrossEntropy>() == nullptr;
    return half_[value.id] && value.type == DataType::Float32 && is_free ? DataType::Float16 : value.type;
  }

  [[nodiscard]] std::optional<DataType> operand_type(const Node& node, size_t index) const override {
    if (node.as<Custom>() != nullptr || needs_float(node, index)) return node.inputs[index]->type;
    const bool needs_half = node.as<FusedConv>() != nullptr ? index == 0 && !is_stem(node, target_) : multiplies(node);
    return needs_half && target_.half() && node.inputs[index]->type == DataType::Float32
               ? std::optional(DataType::Float16)
               : std::nullopt;
  }

  /// Whole 16-byte vectors; whole cache lines once the waste is small.
  [[nodiscard]] int64_t pitch(int64_t channels, DataType type) const override {
    const int64_t bytes = channels * size_of(type);
    return round_up(bytes, bytes <= 16 ? 16 : bytes <= 512 ? 32 : 128) / size_of(type);
  }

  [[nodiscard]] bool is_aligned(const View& view) const override {
    const int64_t vector = 16 / size_of(view.type);
    return view.offset % vector == 0 && view.pitch() % vector == 0;
  }

 private:
  static bool multiplies(const Node& node) {
    return node.as<FusedConv>() != nullptr || node.as<CostVolume>() != nullptr ||
           node.as<ConvWeightGradient>() != nullptr;
  }

  /// Weights, biases, and what training computes from a loss or keeps.
  static bool needs_float(const Node& node, size_t operand) {
    return node.as<Update>() != nullptr || node.as<CrossEntropy>() != nullptr ||
           (node.as<FusedConv>() != nullptr && (operand == 1 || operand == 2)) ||
           (node.as<Dense>() != nullptr && operand == 2) || (node.as<Dropout>() != nullptr && operand == 1);
  }

  /// Whether the node's result is made of this operand's values, so that the operand gains nothing from more bits.
  static bool passes_on(const Node& node, size_t operand) {
    return is_data_movement(node) || (operand == 0 && (node.as<Pool>() != nullptr || node.as<Resize>() != nullptr ||
                                                       node.as<Warp>() != nullptr || node.as<GridSample>() != nullptr ||
                                                       node.as<Gate>() != nullptr || node.as<Dropout>() != nullptr));
  }

  const Target& target_;
  std::vector<bool> half_;
};

void lower_variable_weights(Graph& graph, const Target& target) {
  rewrite(graph, std::array{lowering::transposed_conv_as_conv(true), Rule{"views", passes::merge_views},
                            lowering::pad_as_concat(), lowering::split_reduction()});
  lowering::fuse_variable_convs(graph);
  if (target.device.capabilities.mma) rewrite(graph, std::array{lowering::fuse_dense()});
}

}  // namespace

bool can_lower(const Node& node) {
  if (const auto* custom = node.as<Custom>()) return custom->definition->run_cuda != nullptr;
  if (node.as<SpaceToDepth>() != nullptr || node.as<Quantise>() != nullptr || node.as<Dequantise>() != nullptr)
    return true;
  if (node.as<RenderPair>() != nullptr) return true;
  const auto* pad = node.as<Pad>();
  if (pad != nullptr && pad->mode == PadMode::Constant) return true;

  const auto has_elements = [](const Value* value) { return value->size() > 0; };
  const auto is_real = [](const Value* value) {
    return value->type == DataType::Float32 || value->type == DataType::Float16;
  };
  if (!std::ranges::all_of(node.inputs, is_real) || !std::ranges::all_of(node.inputs, has_elements) ||
      !is_real(node.output())) {
    return false;
  }
  if (pad != nullptr) return pads_only_pixels(*pad);
  if (const auto* conv = node.as<Conv>()) return is_slidable(conv->window) && node.output()->type == DataType::Float32;
  if (const auto* conv = node.as<ConvTranspose>()) {
    return is_slidable(conv->window) && node.output()->type == DataType::Float32 && lowering::has_phases(conv->window);
  }
  const Binding* binding = find_binding(*node.op);
  return binding != nullptr && binding->accepts(node);
}

Schedule lower(Graph graph, const Target& target) {
  lowering::fuse_convolutions(graph);
  rewrite(graph, std::array{Rule{"pad as resize", pad_as_resize}, Rule{"release activation", release_activation}});
  rewrite(graph, std::array{lowering::fuse_quantisation()});
  rewrite(graph, std::array{lowering::merge_sibling_convs()});
  lower_variable_weights(graph, target);
  return make_schedule(graph, Layouts(graph, target));
}

}  // namespace tercel::cuda
