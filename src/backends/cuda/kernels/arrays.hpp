#pragma once

// Kernels on arrays of any rank and strides.

#include <cstdint>

#include "backends/cuda/kernels/activation.hpp"
#include "backends/cuda/kernels/launch.hpp"
#include "base/limits.hpp"
#include "ops/binary_math.hpp"
#include "ops/unary_math.hpp"

namespace tercel::cuda {

struct Array {
  void* data = nullptr;
  bool half = false;
};

/// A walk through `Operands` arrays at once. The first axis moves fastest; strides count elements.
template <int Operands>
struct Walk {
  struct Axis {
    Divisor extent;
    int strides[Operands] = {};
  };

  int count = 1;
  int rank = 0;
  Axis axes[limits::kRank];

  /// Adds each operand's offset at position `index` of the walk.
  TERCEL_HOST_DEVICE void advance(int index, int (&offsets)[Operands]) const {
    for (int axis = 0; axis < rank; ++axis) {
      const int coordinate = axes[axis].extent.peel(index);
      for (int operand = 0; operand < Operands; ++operand) offsets[operand] += coordinate * axes[axis].strides[operand];
    }
  }
};

/// arrays[0] = f(arrays[1]) or f(arrays[1], arrays[2]).
struct Elementwise {
  enum class Kind : uint8_t { Activation, Unary, Binary };
  Kind kind = Kind::Activation;
  Activation activation;  ///< Its alpha and beta also serve `unary`. None makes a converting copy.
  UnaryKind unary = UnaryKind::Identity;
  BinaryKind binary = BinaryKind::Add;

  Array arrays[3];
  Walk<3> walk;  ///< Of rank one or more, the output's shortest stride first.
  uint8_t* overflow = nullptr;
};

Launch map_elements(const Elementwise& work);
/// Copies arrays[1] to arrays[0] as they are, for types that are not floats.
Launch copy_bits(const Elementwise& work, int element_bytes);

/// Work on each row of an array, where a row is what some axes span. Operand 0 is the output.
struct RowWork {
  enum class Kind : uint8_t { Sum, Mean, Max, Min, Product, Softmax, Normalise };
  Kind kind = Kind::Sum;
  float epsilon = 0;
  Array output;
  Array input;
  Walk<2> rows;
  Walk<2> row;
  uint8_t* overflow = nullptr;
};

Launch map_rows(const RowWork& work);

struct Matrix {
  Array array;
  int row_stride = 0;
  int column_stride = 0;
};

/// c[rows x columns] = a[rows x depth] b[depth x columns], in float32 arithmetic. `batch` walks (c, a, b).
struct MatrixProduct {
  Matrix c;
  Matrix a;
  Matrix b;
  int rows = 0;
  int columns = 0;
  int depth = 0;
  Walk<3> batch;
  uint8_t* overflow = nullptr;
};

/// `tensor_cores` allows TF32 operands, which are as precise as float16.
Launch multiply_matrices(const MatrixProduct& product, bool tensor_cores);

}  // namespace tercel::cuda
