// Reductions, softmax and normalisation. A team of threads takes each row, and always folds it in the same order.

#include "backends/cuda/kernels/arrays.hpp"
#include "backends/cuda/kernels/common.cuh"

namespace tercel::cuda {
namespace {

constexpr int kBlockTeam = 512;

/// A team is one thread, a warp or a whole block.
template <int Team>
struct Row {
  const RowWork& work;
  int start[2] = {};

  /// Calls `visit(value, output offset)` for this thread's share of the row.
  template <typename Visit>
  TERCEL_INLINE void for_each(Visit visit) const {
#pragma unroll 2
    for (int64_t i = threadIdx.x % Team; i < work.row.count; i += Team) {
      int offsets[2] = {start[0], start[1]};
      work.row.advance(i, offsets);
      visit(load(work.input.data, work.input.half, offsets[1]), offsets[0]);
    }
  }

  /// Joins `term(x)` of all the row's values, and gives every thread of the team the result.
  template <BinaryKind Join, typename Term>
  TERCEL_INLINE float fold(float neutral, Term term) const {
    float result = neutral;
    for_each([&](float value, int) { result = binary(Join, result, term(value)); });
    const auto across_warp = [&] {
      for (int lanes = 16; lanes > 0; lanes /= 2) result = binary(Join, result, __shfl_xor_sync(~0U, result, lanes));
    };
    if (Team >= 32) across_warp();
    if constexpr (Team > 32) {
      __shared__ float of_warps[Team / 32];
      __syncthreads();
      if (threadIdx.x % 32 == 0) of_warps[threadIdx.x / 32] = result;
      __syncthreads();
      result = threadIdx.x % 32 < Team / 32 ? of_warps[threadIdx.x % 32] : neutral;
      across_warp();
    }
    return result;
  }

  TERCEL_INLINE void write(int offset, float value) const {
    store(work.output.data, work.output.half, offset, value, work.overflow);
  }
};

template <int Team>
__global__ void __launch_bounds__(kBlockTeam) rows(const __grid_constant__ RowWork work) {
  using Kind = RowWork::Kind;
  const int index = blockIdx.x * (blockDim.x / Team) + threadIdx.x / Team;
  Row<Team> row{work};
  work.rows.advance(index, row.start);
  await_predecessors();
  if (index >= work.rows.count) return;

  const auto same = [](float x) { return x; };
  float result = 0;
  if (work.kind == Kind::Max || work.kind == Kind::Softmax) {
    result = row.template fold<BinaryKind::Max>(-INFINITY, same);
  } else if (work.kind == Kind::Min) {
    result = row.template fold<BinaryKind::Min>(INFINITY, same);
  } else if (work.kind == Kind::Product) {
    result = row.template fold<BinaryKind::Mul>(1, same);
  } else {
    result = row.template fold<BinaryKind::Add>(0, same) / (work.kind == Kind::Sum ? 1 : work.row.count);
  }

  if (work.kind == Kind::Softmax) {
    const auto share = [peak = result](float x) { return expf(x - peak); };
    const float scale = 1 / row.template fold<BinaryKind::Add>(0, share);
    row.for_each([&](float x, int offset) { row.write(offset, share(x) * scale); });
  } else if (work.kind == Kind::Normalise) {
    const float mean = result;
    const float squares = row.template fold<BinaryKind::Add>(0, [&](float x) { return (x - mean) * (x - mean); });
    const float scale = rsqrtf(squares / work.row.count + work.epsilon);
    row.for_each([&](float x, int offset) { row.write(offset, (x - mean) * scale); });
  } else if (threadIdx.x % Team == 0) {
    row.write(row.start[0], result);
  }
}

}  // namespace

Launch map_rows(const RowWork& work) {
  if (work.row.count <= 8) return make_flat_launch(rows<1>, work, work.rows.count);
  if (work.row.count <= 1024) return make_flat_launch(rows<32>, work, int64_t{32} * work.rows.count);
  return make_launch(rows<kBlockTeam>, work, dim3(work.rows.count), dim3(kBlockTeam));
}

}  // namespace tercel::cuda
