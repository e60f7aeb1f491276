#include <array>

#include "backends/cuda/bindings.hpp"
#include "backends/cuda/kernels/conv.hpp"
#include "backends/cuda/tuner.hpp"
#include "base/fail.hpp"
#include "base/numbers.hpp"
#include "ops/conv.hpp"

namespace tercel::cuda {
namespace {

const void* pack(const Convolution& conv, const ConvVariant& variant, const Tensor& weights, const Binder& binder) {
  const DeviceMemory plain = allocate_on_device(weights.byte_size());
  std::byte* packed = binder.owned.emplace_back(allocate_on_device(packed_weight_bytes(conv, variant))).get();
  uint8_t* overflow = binder.trial.overflow;
  *overflow = 0;
  binder.stream.copy(plain.get(), weights.data(), weights.byte_size());
  binder.stream.launch(pack_weights(conv, variant, reinterpret_cast<const float*>(plain.get()), packed, overflow));
  binder.stream.wait();
  require(*overflow == 0, "a weight overflows half precision, whose limit is 65504. Use the precision fp32");
  return packed;
}

Recipe bind_conv(Step& step, const Binder& binder) {
  const auto constant = [&](size_t index) { return binder.schedule.buffers[step.reads[index].buffer].constant; };
  Convolution conv = describe_conv(binder.trial, binder.first_channels);
  const FusedConv& op = *step.as<FusedConv>();
  conv.epilogue.bias = upload_table(values_of<float>(constant(2)), binder);
  conv.epilogue.residual_reals = to_reals(op.residual_grid, binder);
  conv.epilogue.output_levels = to_levels(op.output_grid, binder);
  if (op.is_integer()) {
    conv.epilogue.steps = upload_table(op.filter_steps, binder);
    conv.input_zeros = upload_table(op.input_zeros, binder);
    conv.offsets.table = binder.upload(tabulate_offsets(conv, constant(1).data<float>(), op.input_zeros.data()));
  }

  const ConvVariant variant = choose_variant(conv, binder);
  step.kernel = to_string(variant) + (op.is_integer() ? " int8" : "");
  conv.weights = pack(conv, variant, constant(1), binder);
  return [variant, conv, first_channels = std::vector(binder.first_channels.begin(), binder.first_channels.end()),
          &device = binder.target.device.capabilities](const Operands& operands) {
    return std::vector{convolve(describe_conv(operands, first_channels, conv), variant, device)};
  };
}

OperandLayouts conv_layouts(const Node& node, const Target& target) {
  const Layout input = is_stem(node, target) ? Layout::Any : Layout::ChannelsLast;
  return {{input, Layout::Weight, Layout::Weight, Layout::Any}, Layout::ChannelsLast};
}

}  // namespace

Convolution describe_conv(const Operands& operands, std::span<const int> first_channels, Convolution conv) {
  const Step& step = operands.step;
  const FusedConv& op = *step.as<FusedConv>();
  const Shape result = slide(op.conv.window, step.reads[0].shape, step.reads[1].shape[0]);
  conv.input = operands.input();
  conv.rows = slide_of(op.conv.window[0]);
  conv.columns = slide_of(op.conv.window[1]);
  conv.groups = static_cast<int>(op.conv.groups);
  conv.height = static_cast<int>(result[2]);
  conv.width = static_cast<int>(result[3]);
  conv.channels = static_cast<int>(result[1]);
  Epilogue& epilogue = conv.epilogue;
  epilogue.before = fast_activation(op.activation).value();
  epilogue.after = fast_activation(op.after).value();
  if (step.reads.size() == 4) epilogue.residual = operands.input(3);
  epilogue.destination_count = step.writes.size();
  for (size_t i = 0; i < step.writes.size(); ++i) {
    const Image image = operands.image(step.writes[i]);
    epilogue.destinations[i] = {image, first_channels[i], image.height / conv.height};
  }
  return conv;
}

bool is_stem(const Node& conv, const Target& target) {
  const Conv& op = conv.as<FusedConv>()->conv;
  return target.half() && target.device.capabilities.mma && op.groups == 1 &&
         suits_stem(conv.inputs[0]->shape[1], slide_of(op.window[0]), slide_of(op.window[1]));
}

std::span<const Binding> conv_bindings() {
  static const std::array bindings{Binding{.matches = is<FusedConv>, .bind = bind_conv, .layouts = conv_layouts}};
  return bindings;
}

}  // namespace tercel::cuda
