#include "backends/cuda/bindings.hpp"

#include <algorithm>
#include <cmath>

namespace tercel::cuda {

const Binding* find_binding(const Operator& op) {
  for (const auto& bindings :
       {array_bindings(), conv_bindings(), custom_bindings(), image_bindings(), rounded_bindings()}) {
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
    default: return std::nullopt;
  }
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
