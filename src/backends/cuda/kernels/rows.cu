// Reductions, softmax and normalisation. A team of threads takes each row, and always folds it in the same order.

#include "backends/cuda/kernels/arrays.hpp"
#include "backends/cuda/kernels/common.cuh"

namespace tercel::cuda {
namespace {

constexpr int kBlockTeam = 512;

constexpr int kKept = 8;

/// A team is one thread, a warp or a whole block. Each thread keeps its first values in registers, having asked for all
/// of them at once, so a row of ordinary length waits for memory only once.
template <int Team>
struct Row {
  const RowWork& work;
  int start[2] = {};
  float kept[kKept];
  int targets[kKept];

  TERCEL_INLINE void locate(int index, int (&offsets)[2]) const {
    offsets[0] = start[0];
    offsets[1] = start[1];
    work.row.advance(index, offsets);
  }

  TERCEL_INLINE void fetch() {
    int sources[kKept];
#pragma unroll
    for (int k = 0; k < kKept; ++k) {
      int offsets[2];
      locate(min(threadIdx.x % Team + k * Team, work.row.count - 1), offsets);
      targets[k] = offsets[0];
      sources[k] = offsets[1];
    }
    await_predecessors();
#pragma unroll
    for (int k = 0; k < kKept; ++k) kept[k] = load(work.input.data, work.input.half, sources[k]);
  }

  /// Calls `visit(value, output offset)` for this thread's share of the row.
  template <typename Visit>
  TERCEL_INLINE void for_each(Visit visit) const {
#pragma unroll
    for (int k = 0; k < kKept; ++k) {
      if (threadIdx.x % Team + k * Team < work.row.count) visit(kept[k], targets[k]);
    }
#pragma unroll 2
    for (int64_t i = threadIdx.x % Team + kKept * Team; i < work.row.count; i += Team) {
      int offsets[2];
      locate(i, offsets);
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
  work.rows.advance(min(index, work.rows.count - 1), row.start);
  row.fetch();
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
  if (work.row.count <= kKept) return make_flat_launch(rows<1>, work, work.rows.count);
  if (work.row.count <= 32 * kKept) return make_flat_launch(rows<32>, work, int64_t{32} * work.rows.count);
  if (work.row.count <= 128 * kKept) return make_launch(rows<128>, work, dim3(work.rows.count), dim3(128));
  return make_launch(rows<kBlockTeam>, work, dim3(work.rows.count), dim3(kBlockTeam));
}

}  // namespace tercel::cuda
