// Products of two activations, as in attention. Products with a constant matrix are convolutions by now.

#include <cstdlib>

#include "backends/cuda/kernels/arrays.hpp"
#include "backends/cuda/kernels/fragment.cuh"

namespace tercel::cuda {
namespace {

constexpr int kTile = 32;  // A block sums kTile x kTile results, kTile terms at a time.
constexpr int kThreads = 256;
constexpr int kShare = kTile * kTile / kThreads;

struct MatMulArguments {
  MatrixProduct product;
  Divisor tiles_across;
  Divisor tiles_down;
  bool tensor_cores;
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

  TERCEL_INLINE void stage(float (&tile)[kTile][kTile + 4]) const {
#pragma unroll
    for (int i = 0; i < kShare; ++i) tile[cell(i).y][cell(i).x] = values[i];
  }
};

using Tile = float[kTile][kTile + 4];

/// Each warp has 16 x 8 results, which its lanes share as a Fragment's product is shared. With `tensor_cores`, the
/// operands keep the 11 bits that float16 would.
TERCEL_INLINE void add_products(float (&sums)[4], const Tile& a, const Tile& b, int y, int x, bool tensor_cores) {
#if __CUDA_ARCH__ >= 800
  if (tensor_cores) {
    const int column = x / 8 * 8 + lane_row();
#pragma unroll
    for (int k = lane_number() % 4; k < kTile; k += 8) {
      mma_tf32(sums, {to_tf32(a[y][k]), to_tf32(a[y + 8][k]), to_tf32(a[y][k + 4]), to_tf32(a[y + 8][k + 4])},
               to_tf32(b[k][column]), to_tf32(b[k + 4][column]));
    }
    return;
  }
#endif
#pragma unroll
  for (int k = 0; k < kTile; ++k) {
#pragma unroll
    for (int i = 0; i < 4; ++i) sums[i] += a[y + i / 2 * 8][k] * b[k][x + i % 2];
  }
}

__global__ void __launch_bounds__(kThreads) matmul(const __grid_constant__ MatMulArguments arguments) {
  __shared__ __align__(16) Tile a_tile;
  __shared__ __align__(16) Tile b_tile;
  const MatrixProduct& p = arguments.product;
  int index = blockIdx.x;
  const int left = arguments.tiles_across.peel(index) * kTile;
  const int top = arguments.tiles_down.peel(index) * kTile;
  int offsets[3] = {};
  p.batch.advance(index, offsets);
  Stager a{p.a, offsets[1], p.rows, p.depth};
  Stager b{p.b, offsets[2], p.depth, p.columns};
  const int y = threadIdx.x / 128 * 16 + lane_row();
  const int x = threadIdx.x / 32 % 4 * 8 + lane_number() % 4 * 2;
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
    add_products(sums, a_tile, b_tile, y, x, arguments.tensor_cores);
    __syncthreads();
  }
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const int row = top + y + i / 2 * 8;
    const int column = left + x + i % 2;
    const int place = offsets[0] + row * p.c.row_stride + column * p.c.column_stride;
    if (row < p.rows && column < p.columns) store(p.c.array.data, p.c.array.half, place, sums[i], p.overflow);
  }
}

}  // namespace

Launch multiply_matrices(const MatrixProduct& product, bool tensor_cores) {
  const int across = ceil_div(product.columns, kTile);
  const int down = ceil_div(product.rows, kTile);
  return make_launch(matmul, {product, Divisor(across), Divisor(down), tensor_cores},
                     dim3(across * down * product.batch.count), dim3(kThreads));
}

}  // namespace tercel::cuda
