#pragma once

#include <cstdint>

namespace tercel::cuda {

/// The activations that a kernel can apply to its results.
struct Activation {
  enum class Kind : uint8_t { None, Clamp, Leaky, Silu, Mish, Sigmoid, HardSwish, Gelu };
  Kind kind = Kind::None;
  float alpha = 0;  ///< As for the same kinds of Unary.
  float beta = 0;
};

}  // namespace tercel::cuda
