#include "backends/cuda/bindings.hpp"

#include <algorithm>
#include <cmath>

#include "backends/cuda/kernels/conv.hpp"

namespace tercel::cuda {

const Binding* find_binding(const Operator& op) {
  for (const auto& bindings : {training_bindings(), array_bindings(), conv_bindings(), custom_bindings(),
                               flow_training_bindings(), image_bindings(), rounded_bindings()}) {
    for (const Binding& binding : bindings) {
      if (binding.matches(op)) return &binding;
    }
  }
  return nullptr;
}

std::optional<Activation> fast_activation(const Unary& unary) {
  using Kind = Activation::Kind;
  switch (unary.kind) {
    case UnaryKind::Identity: return Activation{};
    case UnaryKind::Relu: return Activation{Kind::Clamp, 0, INFINITY};
    case UnaryKind::Clip: return Activation{Kind::Clamp, unary.alpha, unary.beta};
    case UnaryKind::LeakyRelu: return Activation{Kind::Leaky, unary.alpha};
    case UnaryKind::Silu: return Activation{Kind::Silu};
    case UnaryKind::Mish: return Activation{Kind::Mish};
    case UnaryKind::Sigmoid: return Activation{Kind::Sigmoid};
    case UnaryKind::HardSwish: return Activation{Kind::HardSwish, unary.alpha, unary.beta};
    case UnaryKind::Gelu: return Activation{Kind::Gelu};
    default: return std::nullopt;
  }
}

const float* upload_table(std::vector<float> values, const Binder& binder) {
  values.resize(bias_length(static_cast<int>(values.size())));
  return binder.upload(values);
}

Affine to_reals(const Grid& grid, const Binder& binder) {
  if (grid.empty()) return {};
  std::vector<float> offsets = grid.zeros;
  for (size_t i = 0; i < offsets.size(); ++i) offsets[i] *= -grid.steps[i];
  return {upload_table(grid.steps, binder), upload_table(offsets, binder)};
}

Affine to_levels(const Grid& grid, const Binder& binder) {
  if (grid.empty()) return {};
  auto [scales, offsets] = grid;
  for (float& scale : scales) scale = 1 / (255 * scale);
  for (float& offset : offsets) offset /= 255;
  return {upload_table(scales, binder), upload_table(offsets, binder)};
}

Slide slide_of(const WindowAxis& axis) {
  return {static_cast<int>(axis.size), static_cast<int>(axis.stride), static_cast<int>(axis.dilation),
          static_cast<int>(axis.pad_before)};
}

bool is_slidable(const Window& window) {
  return window.size() == 2 && std::ranges::all_of(window, [](const WindowAxis& axis) {
           return std::max({axis.reach(), axis.dilation, axis.stride, axis.pad_before, axis.pad_after}) < (1 << 15);
         });
}

}  // namespace tercel::cuda
