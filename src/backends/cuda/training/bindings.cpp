// Convolutions and dense layers whose weights change, gradients, and updates.

#include "backends/cuda/bindings.hpp"

#include <algorithm>
#include <array>

#include "backends/cuda/kernels/conv.hpp"
#include "backends/cuda/training/kernels.hpp"
#include "backends/cuda/tuner.hpp"
#include "ops/gradients.hpp"
#include "ops/training.hpp"

namespace tercel::cuda {
namespace {

template <typename T = float>
T* floats(const Operands& operands, const View& view) {
  return reinterpret_cast<T*>(operands.workspace.address(view));
}

int count_of(const View& view) { return static_cast<int>(element_count(view.shape)); }

/// A recipe of one kernel that needs nothing but its operands.
template <Primitive Op, Launch (*Make)(const Op&, const Operands&)>
Recipe bind_simply(Step& step, const Binder& /*binder*/) {
  step.kernel = "elementwise";
  return [](const Operands& operands) { return std::vector{Make(*operands.step.as<Op>(), operands)}; };
}

Launch launch_gate(const Gate& op, const Operands& operands) {
  const auto image = [&](View view) {
    view.shape.resize(4, 1);
    view.strides.resize(4, 1);
    return operands.image(view);
  };
  const Step& step = operands.step;
  return gate({image(step.reads[0]), image(step.reads[1]), image(step.writes[0]), op.slopes});
}

Launch launch_dropout(const Dropout& op, const Operands& operands) {
  const Step& step = operands.step;
  return drop_out({operands.array(step.reads[0]), operands.array(step.writes[0]), floats(operands, step.reads[1]),
                   count_of(step.reads[0]), op.rule, operands.overflow});
}

Launch launch_update(const Update& op, const Operands& operands) {
  const Step& step = operands.step;
  Updating work{{floats<StepNumbers>(operands, step.reads[0]), floats(operands, step.reads[1])},
                op.rule,
                count_of(step.reads[1])};
  for (size_t i = 0; i < step.writes.size(); ++i) {
    work.operands.state[i] = floats(operands, step.reads[2 + i]);
    work.operands.next[i] = floats(operands, step.writes[i]);
  }
  return update(work);
}

Launch launch_entropy(const CrossEntropy& /*op*/, const Operands& operands) {
  const Step& step = operands.step;
  const Shape& shape = step.reads[0].shape;
  return cross_entropy({floats(operands, step.reads[0]), floats(operands, step.reads[1]),
                        floats(operands, step.writes[0]), floats(operands, step.writes[1]), static_cast<int>(shape[0]),
                        static_cast<int>(shape[1])});
}

Launch launch_max_pool_gradient(const MaxPoolGradient& op, const Operands& operands) {
  return max_pool_gradient(
      {{operands.input(0), operands.input(1), slide_of(op.window[0]), slide_of(op.window[1])}, operands.output()});
}

Recipe bind_dense(Step& step, const Binder& /*binder*/) {
  step.kernel = "dense";
  return [&op = *step.as<Dense>()](const Operands& operands) {
    const auto matrix = [&](const View& view) {
      return Matrix{operands.array(view), static_cast<int>(view.strides[0]), static_cast<int>(view.strides[1])};
    };
    const std::vector<View>& reads = operands.step.reads;
    return std::vector{multiply_dense({.product = {.c = matrix(operands.step.writes[0]),
                                                   .a = matrix(reads[0]),
                                                   .b = matrix(reads[1]),
                                                   .rows = static_cast<int>(reads[0].shape[0]),
                                                   .columns = static_cast<int>(reads[1].shape[1]),
                                                   .depth = static_cast<int>(reads[0].shape[1]),
                                                   .overflow = operands.overflow},
                                       .bias = floats(operands, reads[2]),
                                       .activation = fast_activation(op.activation).value(),
                                       .gated = op.gate ? matrix(reads[3]) : Matrix{},
                                       .slopes = op.gate.value_or(Gate{}).slopes})};
  };
}

WeightGradient describe_weight_gradient(const Step& step, const Image& input, const Image& gradient) {
  const Conv& conv = step.as<ConvWeightGradient>()->conv;
  return {{input, gradient, slide_of(conv.window[0]), slide_of(conv.window[1])}, static_cast<int>(conv.groups)};
}

size_t scratch_for_weight_gradient(const Step& step) {
  const auto sized = [&](size_t index) {
    const auto size = [&](size_t axis) { return static_cast<int>(step.reads[index].shape[axis]); };
    return Image{.batch = size(0), .height = size(2), .width = size(3), .channels = size(1)};
  };
  return weight_gradient_scratch_bytes(describe_weight_gradient(step, sized(0), sized(1)));
}

Recipe bind_weight_gradient(Step& step, const Binder& binder) {
  step.kernel = "weight gradient";
  return [tensor_cores = binder.target.half() && binder.target.device.capabilities.mma](const Operands& operands) {
    WeightGradient work = describe_weight_gradient(operands.step, operands.input(0), operands.input(1));
    work.gradient.pixel_stride = static_cast<int>(operands.step.reads[1].pitch());
    work.weights = floats(operands, operands.step.writes[0]);
    work.bias = floats(operands, operands.step.writes[1]);
    work.scratch = reinterpret_cast<float*>(operands.workspace.scratch(operands.step));
    return weight_gradient(work, tensor_cores);
  };
}

/// The inference kernels, on weights and a bias that are packed again for each run. Contexts share the plan and
/// may have different weights, so those lie in the workspace.
Recipe bind_variable_conv(Step& step, const Binder& binder) {
  Convolution conv = describe_conv(binder.trial, binder.first_channels);
  const Buffer& bias = binder.schedule.buffers[step.reads[2].buffer];
  const bool zero_bias = bias.kind == Buffer::Kind::Constant &&
                         std::all_of(bias.constant.data<float>(), bias.constant.data<float>() + bias.constant.size(),
                                     [](float value) { return value == 0; });
  conv.epilogue.bias = upload_table(std::vector<float>(conv.channels), binder);
  const ConvVariant variant = choose_variant(conv, binder);
  step.kernel = to_string(variant);
  return [=, first_channels = std::vector(binder.first_channels.begin(), binder.first_channels.end()),
          &device = binder.target.device.capabilities](const Operands& operands) {
    const std::vector<View>& reads = operands.step.reads;
    const size_t bias_bytes = round_up(bias_length(conv.channels) * sizeof(float), kBufferAlignment);
    std::byte* const table =
        operands.workspace.own_memory(operands.step, bias_bytes + packed_weight_bytes(conv, variant));
    std::byte* const packed = table + bias_bytes;
    Convolution own = conv;
    own.epilogue.bias = reinterpret_cast<const float*>(table);
    own.weights = packed;
    std::vector<Launch> launches;
    if (!zero_bias) {
      Elementwise copy{.arrays = {{table}, operands.array(reads[2])}};
      copy.walk = {conv.channels, 1, {{Divisor(conv.channels), {1, 1}}}};
      launches.push_back(copy_bits(copy, sizeof(float)));
    }
    launches.push_back(pack_weights(own, variant, floats(operands, reads[1]), packed, operands.overflow));
    launches.push_back(barrier());
    launches.push_back(convolve(describe_conv(operands, first_channels, own), variant, device));
    return launches;
  };
}

OperandLayouts variable_conv_layouts(const Node& node, const Target& target) {
  const Layout input = is_stem(node, target) ? Layout::Any : Layout::ChannelsLast;
  return {{input, Layout::RowMajor, Layout::RowMajor, Layout::Any}, Layout::ChannelsLast};
}

}  // namespace

std::span<const Binding> training_bindings() {
  static const std::array bindings{
      Binding{.matches = [](const Operator& op) { return is<FusedConv>(op) && op.as<FusedConv>()->variable; },
              .bind = bind_variable_conv,
              .layouts = variable_conv_layouts},
      Binding{is<ConvWeightGradient>, bind_weight_gradient,
              [](const Node& node) { return is_slidable(node.as<ConvWeightGradient>()->conv.window); },
              [](const Node&, const Target&) { return OperandLayouts{{Layout::ChannelsLast}, Layout::RowMajor}; },
              scratch_for_weight_gradient},
      Binding{.matches = is<Dense>,
              .bind = bind_dense,
              .layouts =
                  [](const Node&, const Target&) {
                    return OperandLayouts{{Layout::Any, Layout::Any, Layout::RowMajor, Layout::Any}, Layout::RowMajor};
                  }},
      Binding{is<Gate>, bind_simply<Gate, launch_gate>, [](const Node& node) { return node.output()->rank() <= 4; }},
      Binding{is<MaxPoolGradient>, bind_simply<MaxPoolGradient, launch_max_pool_gradient>,
              [](const Node& node) { return is_slidable(node.as<MaxPoolGradient>()->window); }},
      Binding{.matches = is<Dropout>, .bind = bind_simply<Dropout, launch_dropout>, .layouts = all_row_major},
      Binding{.matches = is<Update>, .bind = bind_simply<Update, launch_update>, .layouts = all_row_major},
      Binding{.matches = is<CrossEntropy>, .bind = bind_simply<CrossEntropy, launch_entropy>, .layouts = all_row_major},
  };
  return bindings;
}

}  // namespace tercel::cuda
