// Products of two activations, as in attention. Products with a constant matrix are convolutions by now.

#include <cstdlib>

#include "backends/cuda/kernels/arrays.hpp"
#include "backends/cuda/kernels/common.cuh"

namespace tercel::cuda {
namespace {

constexpr int kTile = 32;  // A block sums kTile x kTile results, kTile terms at a time.
constexpr int kThreads = 256;
constexpr int kShare = kTile * kTile / kThreads;

struct MatMulArguments {
  MatrixProduct product;
  Divisor tiles_across;
  Divisor tiles_down;
};

/// A thread's part in staging a tile. Neighbouring threads follow the matrix's shorter stride.
struct Stager {
  Matrix matrix;
  int offset;
  int rows;
  int columns;
  float values[kShare];

  TERCEL_INLINE int2 cell(int i) const {
    const int fast = threadIdx.x % kTile;
    const int slow = threadIdx.x / kTile + i * (kThreads / kTile);
    return abs(matrix.column_stride) <= abs(matrix.row_stride) ? int2{fast, slow} : int2{slow, fast};
  }

  TERCEL_INLINE void fetch(int top, int left) {
#pragma unroll
    for (int i = 0; i < kShare; ++i) {
      const int row = top + cell(i).y;
      const int column = left + cell(i).x;
      const int place = offset + row * matrix.row_stride + column * matrix.column_stride;
      values[i] = row < rows && column < columns ? load(matrix.array.data, matrix.array.half, place) : 0;
    }
  }

  TERCEL_INLINE void stage(float (&tile)[kTile][kTile + 1]) const {
#pragma unroll
    for (int i = 0; i < kShare; ++i) tile[cell(i).y][cell(i).x] = values[i];
  }
};

/// Each thread has 2 x 2 results, half a tile apart.
__global__ void __launch_bounds__(kThreads) matmul(const __grid_constant__ MatMulArguments arguments) {
  __shared__ float a_tile[kTile][kTile + 1];
  __shared__ float b_tile[kTile][kTile + 1];
  constexpr int kHalf = kTile / 2;
  const MatrixProduct& p = arguments.product;
  int index = blockIdx.x;
  const int left = arguments.tiles_across.peel(index) * kTile;
  const int top = arguments.tiles_down.peel(index) * kTile;
  int offsets[3] = {};
  p.batch.advance(index, offsets);
  Stager a{p.a, offsets[1], p.rows, p.depth};
  Stager b{p.b, offsets[2], p.depth, p.columns};
  const int y = threadIdx.x / kHalf;
  const int x = threadIdx.x % kHalf;
  await_predecessors();

  float sums[4] = {};
  a.fetch(top, 0);
  b.fetch(0, left);
  for (int term = 0; term < p.depth; term += kTile) {
    a.stage(a_tile);
    b.stage(b_tile);
    __syncthreads();
    a.fetch(top, term + kTile);
    b.fetch(term + kTile, left);
#pragma unroll
    for (int k = 0; k < kTile; ++k) {
#pragma unroll
      for (int i = 0; i < 4; ++i) sums[i] += a_tile[y + i / 2 * kHalf][k] * b_tile[k][x + i % 2 * kHalf];
    }
    __syncthreads();
  }
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const int row = top + y + i / 2 * kHalf;
    const int column = left + x + i % 2 * kHalf;
    const int place = offsets[0] + row * p.c.row_stride + column * p.c.column_stride;
    if (row < p.rows && column < p.columns) store(p.c.array.data, p.c.array.half, place, sums[i], p.overflow);
  }
}

}  // namespace

Launch multiply_matrices(const MatrixProduct& product) {
  const int across = ceil_div(product.columns, kTile);
  const int down = ceil_div(product.rows, kTile);
  return make_launch(matmul, {product, Divisor(across), Divisor(down)}, dim3(across * down * product.batch.count),
                     dim3(kThreads));
}

}  // namespace tercel::cuda
