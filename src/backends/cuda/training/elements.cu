// Training's kernels that multiply no matrices.

#include "backends/cuda/kernels/common.cuh"
#include "backends/cuda/training/kernels.hpp"

namespace tercel::cuda {
namespace {

__device__ Run gated(const Gating& work, const Pixel& pixel, int channel) {
  const Run gradient = load_run(work.gradient, pixel, channel);
  const Run value = load_run(work.value, pixel, channel);
  return make_run([&](int i) { return work.slopes.pass(gradient[i], value[i]); });
}

__global__ void drop_each(const __grid_constant__ Dropping work) {
  const int i = thread_number();
  await_predecessors();
  if (i >= work.count) return;
  const float value = work.rule.apply(load(work.input.data, work.input.half, i), *work.key, i);
  store(work.output.data, work.output.half, i, value, work.overflow);
}

template <bool Adam>
__global__ void update_each(const __grid_constant__ Updating work) {
  await_predecessors();
  if (thread_number() < work.count) work.operands.update<Adam>(work.rule, *work.operands.step, thread_number());
}

template <BinaryKind Join>
TERCEL_INLINE float across_warp(float value) {
  for (int lanes = 16; lanes > 0; lanes /= 2) value = binary(Join, value, __shfl_xor_sync(~0U, value, lanes));
  return value;
}

/// A warp takes each row. With z = logits - their peak, the loss is log(sum of exp z) - sum of target * z.
__global__ void entropy_of_rows(const __grid_constant__ Entropy work) {
  const int row = thread_number() / 32;
  const int first = row * work.columns + threadIdx.x % 32;
  const int end = (row + 1) * work.columns;
  await_predecessors();
  if (row >= work.rows) return;
  float peak = -INFINITY;
  for (int i = first; i < end; i += 32) peak = fmaxf(peak, work.logits[i]);
  peak = across_warp<BinaryKind::Max>(peak);
  float total = 0;
  float expected = 0;
  for (int i = first; i < end; i += 32) {
    total += expf(work.logits[i] - peak);
    expected += work.targets[i] * (work.logits[i] - peak);
  }
  total = across_warp<BinaryKind::Add>(total);
  for (int i = first; i < end; i += 32) work.gradient[i] = expf(work.logits[i] - peak) / total - work.targets[i];
  expected = across_warp<BinaryKind::Add>(expected);
  if (threadIdx.x % 32 == 0) work.losses[row] = logf(total) - expected;
}

/// The place whose window has `position` under `tap`, or -1.
TERCEL_INLINE int place_under(const Slide& axis, int position, int tap) {
  const int start = position + axis.pad - tap * axis.dilation;
  return start >= 0 && start % axis.stride == 0 ? start / axis.stride : -1;
}

/// A pixel takes the gradient of each window in which it beats the taps before it and matches those after it.
__device__ Run gathered_from_windows(const MaxPoolRouting& work, const Pixel& pixel, int channel) {
  const Run own = load_run(work.input, pixel, channel);
  const int width = work.columns.size;
  const int taps = work.rows.size * width;
  Run sums{};
  for (int tap = 0; tap < taps; ++tap) {
    const Pixel place{pixel.image, place_under(work.rows, pixel.y, tap / width),
                      place_under(work.columns, pixel.x, tap % width)};
    if (!contains(work.gradient, place)) continue;
    Run won = load_run(work.gradient, place, channel);
    for (int other = 0; other < taps; ++other) {
      const Pixel source = tap_source(work.rows, work.columns, place, other / width, other % width);
      if (other == tap || !contains(work.input, source)) continue;
      const Run rival = load_run(work.input, source, channel);
      won = make_run([&](int i) { return rival[i] > own[i] || (rival[i] == own[i] && other < tap) ? 0 : won[i]; });
    }
    add_scaled(sums, won, 1);
  }
  return sums;
}

__global__ void only_wait(int /*unused*/) { await_predecessors(); }

}  // namespace

Launch gate(const Gating& work) { return launch_runs<Gating, gated>(work); }
Launch drop_out(const Dropping& work) { return make_flat_launch(drop_each, work, work.count); }

Launch update(const Updating& work) {
  return make_flat_launch(work.rule.adam ? update_each<true> : update_each<false>, work, work.count);
}

Launch cross_entropy(const Entropy& work) { return make_flat_launch(entropy_of_rows, work, int64_t{32} * work.rows); }
Launch max_pool_gradient(const MaxPoolRouting& work) {
  return launch_runs<MaxPoolRouting, gathered_from_windows>(work);
}
Launch barrier() { return make_launch(only_wait, 0, dim3(1), dim3(32)); }

}  // namespace tercel::cuda
