// A dense layer of a small network is all latency. So a block takes only 16 x 16 results, its warps divide the sum
// among them, and each reads its operands straight into its registers, all at once.

#include <algorithm>

#include "backends/cuda/kernels/activation.cuh"
#include "backends/cuda/kernels/fragment.cuh"
#include "backends/cuda/training/kernels.hpp"

namespace tercel::cuda {
namespace {

constexpr int kTile = 16;
constexpr int kMostWarps = 16;
constexpr int kRound = 64;  // The terms that a warp fetches at once.

#if __CUDA_ARCH__ >= 800
TERCEL_INLINE float element(const Matrix& matrix, int row, int column) {
  return load(matrix.array.data, matrix.array.half, row * matrix.row_stride + column * matrix.column_stride);
}
#endif

struct DenseArguments {
  DenseProduct work;
  Divisor tiles_across;
};

__global__ void __launch_bounds__(32 * kMostWarps) dense(const __grid_constant__ DenseArguments arguments) {
#if __CUDA_ARCH__ >= 800
  extern __shared__ float partial[];  // [warp][row][column]
  const DenseProduct& work = arguments.work;
  const MatrixProduct& p = work.product;
  int top = blockIdx.x;
  const int left = arguments.tiles_across.peel(top) * kTile;
  top *= kTile;
  const int warp = threadIdx.x / 32;
  const int warps = blockDim.x / 32;
  await_predecessors(arguments);

  // Rows and columns past the end repeat the last, and terms past the end are zeros.
  float sums[2][4] = {};
  for (int first = warp * kRound; first < p.depth; first += warps * kRound) {
    uint32_t a[kRound / 8][4];
    uint32_t b[kRound / 8][4];
#pragma unroll
    for (int i = 0; i < kRound / 2; ++i) {
      const int term = first + i / 2 * 4 + lane_number() % 4;
      const int line = i % 2 * 8 + lane_row();
      const bool inside = term < p.depth;
      const float x = element(p.a, min(top + line, p.rows - 1), min(term, p.depth - 1));
      const float y = element(p.b, min(term, p.depth - 1), min(left + line, p.columns - 1));
      a[i / 4][i % 4] = inside ? __float_as_uint(x) : 0;
      b[i / 4][i % 2 * 2 + i / 2 % 2] = inside ? __float_as_uint(y) : 0;
    }
#pragma unroll
    for (int i = 0; i < kRound / 4; ++i)
      add_split_product(sums[i % 2], SplitFloats(a[i / 2]), SplitFloats(b[i / 2]), i % 2 * 2);
  }
#pragma unroll
  for (int i = 0; i < 8; ++i) {
    const int row = lane_row() + i / 2 % 2 * 8;
    partial[(warp * kTile + row) * kTile + i / 4 * 8 + lane_number() % 4 * 2 + i % 2] = sums[i / 4][i % 4];
  }
  __syncthreads();

#pragma unroll 8
  for (int cell = threadIdx.x; cell < kTile * kTile; cell += blockDim.x) {
    const int row = top + cell / kTile;
    const int column = left + cell % kTile;
    if (row >= p.rows || column >= p.columns) continue;
    Run result[1] = {{work.bias[column]}};
    for (int other = 0; other < warps; ++other) result[0][0] += partial[other * kTile * kTile + cell];
    activate_piecewise(work.activation, result);
    const float value =
        work.gated.array.data ? work.slopes.pass(result[0][0], element(work.gated, row, column)) : result[0][0];
    store(p.c.array.data, p.c.array.half, row * p.c.row_stride + column * p.c.column_stride, value, p.overflow);
  }
#endif
}

}  // namespace

Launch multiply_dense(const DenseProduct& work) {
  const MatrixProduct& product = work.product;
  const int across = ceil_div(product.columns, kTile);
  // Warps without terms still help to finish the tile.
  const int warps = std::clamp(ceil_div(product.depth, kRound), 4, kMostWarps);
  return make_launch(dense, {work, Divisor(across)}, dim3(across * ceil_div(product.rows, kTile)), dim3(32 * warps),
                     warps * kTile * kTile * sizeof(float));
}

}  // namespace tercel::cuda
