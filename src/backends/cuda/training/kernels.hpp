#pragma once

#include <cstddef>
#include <vector>

#include "backends/cuda/kernels/arrays.hpp"
#include "backends/cuda/kernels/image.hpp"
#include "ops/training_math.hpp"

namespace tercel::cuda {

struct Gating {
  Image gradient;
  Image value;
  Image output;
  Slopes slopes;
};

Launch gate(const Gating& work);

struct Dropping {
  Array input;
  Array output;
  const float* key = nullptr;
  int count = 0;
  DropoutRule rule;
  uint8_t* overflow = nullptr;
};

Launch drop_out(const Dropping& work);

struct Updating {
  UpdateOperands operands;
  UpdateRule rule;
  int count = 0;
};

Launch update(const Updating& work);

/// On dense matrices.
struct Entropy {
  const float* logits = nullptr;
  const float* targets = nullptr;
  float* losses = nullptr;
  float* gradient = nullptr;
  int rows = 0;
  int columns = 0;
};

Launch cross_entropy(const Entropy& work);

/// The gradient of what a window has made of an image.
struct WindowGradient {
  Image input;
  Image gradient;
  Slide rows;
  Slide columns;
};

struct MaxPoolRouting : WindowGradient {
  Image output;
};

Launch max_pool_gradient(const MaxPoolRouting& work);

/// Both images are aligned, and the gradient's pixels are evenly spaced.
struct WeightGradient : WindowGradient {
  int groups = 1;
  float* weights = nullptr;  ///< [row][column][channel of the group][filter]
  float* bias = nullptr;
  float* scratch = nullptr;
};

size_t weight_gradient_scratch_bytes(const WeightGradient& work);
std::vector<Launch> weight_gradient(const WeightGradient& work, bool tensor_cores);

/// c = gate(activation(a b + bias)), with float32's accuracy. It needs mma.sync.
struct DenseProduct {
  MatrixProduct product;
  const float* bias = nullptr;
  Activation activation;  ///< None, Clamp or Leaky.
  Matrix gated;           ///< Absent without data.
  Slopes slopes;
};

Launch multiply_dense(const DenseProduct& work);

/// Does nothing but wait. A kernel may read its weights while its predecessor runs, so this goes between the two where
/// that one writes them.
Launch barrier();

}  // namespace tercel::cuda
