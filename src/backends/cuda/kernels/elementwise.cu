#include <algorithm>
#include <cstdlib>

#include "backends/cuda/kernels/activation.cuh"
#include "backends/cuda/kernels/arrays.hpp"

namespace tercel::cuda {
namespace {

/// A thread takes a run along the output's innermost axis. The walk's fourth operand is the run's place on that axis.
struct RunArguments {
  Elementwise::Kind kind;
  Activation activation;
  UnaryKind unary;
  BinaryKind binary;
  Array arrays[3];
  bool aligned[3];
  int run_strides[3];
  int length;
  uint8_t* overflow;
  Walk<4> walk;
};

// Out of line: eight copies of every function in the mathematics library would be a megabyte.
__device__ __noinline__ float any_unary(UnaryKind kind, float alpha, float beta, float x) {
  return unary(kind, alpha, beta, x);
}
__device__ __noinline__ float any_binary(BinaryKind kind, float a, float b) { return binary(kind, a, b); }

TERCEL_INLINE Run combine(BinaryKind kind, const Run& a, const Run& b) {
  if (kind == BinaryKind::Add) return make_run([&](int i) { return a[i] + b[i]; });
  if (kind == BinaryKind::Mul) return make_run([&](int i) { return a[i] * b[i]; });
  return make_run([&](int i) { return any_binary(kind, a[i], b[i]); });
}

__global__ void map_runs(const __grid_constant__ RunArguments a) {
  int offsets[4] = {};
  a.walk.advance(thread_number(), offsets);
  const auto place = [&](int i) {
    return RunPlace{a.arrays[i].data, a.arrays[i].half, a.aligned[i],
                    offsets[i],       a.run_strides[i], a.length - offsets[3]};
  };
  await_predecessors();
  if (thread_number() >= a.walk.count) return;

  Run values[1] = {load_run(place(1))};
  if (a.kind == Elementwise::Kind::Binary) {
    values[0] = combine(a.binary, values[0], load_run(place(2)));
  } else if (a.kind == Elementwise::Kind::Unary) {
    transform(values, [&](float x) { return any_unary(a.unary, a.activation.alpha, a.activation.beta, x); });
  } else {
    activate(a.activation, values);
  }
  store_run(place(0), values[0], a.overflow);
}

template <typename Bits>
__global__ void copy_each(const __grid_constant__ Elementwise a) {
  int offsets[3] = {};
  a.walk.advance(thread_number(), offsets);
  await_predecessors();
  if (thread_number() >= a.walk.count) return;
  static_cast<Bits*>(a.arrays[0].data)[offsets[0]] = static_cast<const Bits*>(a.arrays[1].data)[offsets[1]];
}

bool has_aligned_runs(const Elementwise& work, int operand) {
  const Array& array = work.arrays[operand];
  const auto* axes = work.walk.axes;
  return axes[0].strides[operand] == 1 && reinterpret_cast<uintptr_t>(array.data) % 16 == 0 &&
         std::all_of(axes + 1, axes + work.walk.rank,
                     [&](const auto& axis) { return axis.strides[operand] % (array.half ? 8 : 4) == 0; });
}

}  // namespace

Launch map_elements(const Elementwise& work) {
  RunArguments arguments{work.kind, work.activation, work.unary, work.binary};
  arguments.length = work.walk.axes[0].extent.value();
  arguments.overflow = work.overflow;
  for (int operand = 0; operand < 3; ++operand) {
    arguments.arrays[operand] = work.arrays[operand];
    arguments.aligned[operand] = has_aligned_runs(work, operand);
    arguments.run_strides[operand] = work.walk.axes[0].strides[operand];
  }

  Walk<4>& walk = arguments.walk;
  for (; walk.rank < work.walk.rank; ++walk.rank) {
    const auto& [extent, strides] = work.walk.axes[walk.rank];
    const int step = walk.rank == 0 && extent.value() > kRun ? kRun : 1;
    const int steps = walk.rank == 0 ? ceil_div(extent.value(), kRun) : extent.value();
    walk.axes[walk.rank] = {Divisor(steps),
                            {strides[0] * step, strides[1] * step, strides[2] * step, walk.rank == 0 ? step : 0}};
    walk.count *= steps;
  }
  // In a transposition, neighbouring threads follow the input's innermost axis, so both sides move whole sectors.
  auto* end = walk.axes + walk.rank;
  auto* innermost = std::find_if(walk.axes + 1, end, [](const auto& axis) { return std::abs(axis.strides[1]) == 1; });
  if (innermost != end) std::rotate(walk.axes, innermost, innermost + 1);
  return make_flat_launch(map_runs, arguments, walk.count);
}

Launch copy_bits(const Elementwise& work, int element_bytes) {
  const auto kernel = element_bytes == 1   ? copy_each<uint8_t>
                      : element_bytes == 2 ? copy_each<uint16_t>
                      : element_bytes == 4 ? copy_each<uint32_t>
                                           : copy_each<uint64_t>;
  return make_flat_launch(kernel, work, work.walk.count);
}

}  // namespace tercel::cuda
