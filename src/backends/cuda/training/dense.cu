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
/// A float as the sum of two TF32 numbers.
struct Split {
  uint32_t high;
  uint32_t low;

  TERCEL_INLINE explicit Split(float value)
      : high(to_tf32(value)), low(__float_as_uint(value - __uint_as_float(high))) {}
};

/// sums[16x8] += a[16x8] b[8x8], as low high + high low + high high.
TERCEL_INLINE void add_product(float (&sums)[4], const float (&left)[4], float upper, float lower) {
  const Split a[4] = {Split(left[0]), Split(left[1]), Split(left[2]), Split(left[3])};
  const Split b[2] = {Split(upper), Split(lower)};
  float product[4] = {};
  mma_tf32(product, {a[0].low, a[1].low, a[2].low, a[3].low}, b[0].high, b[1].high);
  mma_tf32(product, {a[0].high, a[1].high, a[2].high, a[3].high}, b[0].low, b[1].low);
  mma_tf32(product, {a[0].high, a[1].high, a[2].high, a[3].high}, b[0].high, b[1].high);
#pragma unroll
  for (int i = 0; i < 4; ++i) sums[i] += product[i];
}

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
    float a[kRound / 8][4];
    float b[kRound / 8][4];
#pragma unroll
    for (int i = 0; i < kRound / 2; ++i) {
      const int term = first + i / 2 * 4 + lane_number() % 4;
      const int line = i % 2 * 8 + lane_row();
      const bool inside = term < p.depth;
      const float x = element(p.a, min(top + line, p.rows - 1), min(term, p.depth - 1));
      const float y = element(p.b, min(term, p.depth - 1), min(left + line, p.columns - 1));
      a[i / 4][i % 4] = inside ? x : 0;
      b[i / 4][i % 4] = inside ? y : 0;
    }
#pragma unroll
    for (int i = 0; i < kRound / 4; ++i) add_product(sums[i % 2], a[i / 2], b[i / 2][i % 2], b[i / 2][2 + i % 2]);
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
