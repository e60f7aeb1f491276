// weights[term][filter] = sum over places of window[place][term] * gradient[place][filter]
//
// The sum is long and the result small, so the places are cut into slices, whose sums a second kernel adds in order.
// Terms come in runs of eight channels under one tap. One more run, of ones, gives the bias.

#include <algorithm>

#include "backends/cuda/kernels/fragment.cuh"
#include "backends/cuda/training/kernels.hpp"

namespace tercel::cuda {
namespace {

constexpr int kTileRuns = 16;
constexpr int kTileTerms = kTileRuns * kRun;
constexpr int kChunk = 32;  // The places in a stage of the pipeline.
constexpr int kStages = 4;
constexpr int kThreads = 256;

struct Arguments : WeightGradient {
  explicit Arguments(const WeightGradient& work)
      : WeightGradient(work),
        depth(input.channels / groups),
        group_filters(gradient.channels / groups),
        tap_runs(ceil_div(depth, kRun)),
        runs(rows.size * columns.size * tap_runs.value()),
        weight_count(rows.size * columns.size * depth * gradient.channels),
        places(gradient.batch * gradient.height * gradient.width),
        width(gradient.width),
        height(gradient.height) {}

  int depth;
  int group_filters;
  Divisor tap_runs;
  int runs;
  int weight_count;
  int places;
  Divisor width;
  Divisor height;
  int slices = 1;
  int slice_places = 0;

  [[nodiscard]] TERCEL_HOST_DEVICE int slice_floats() const { return weight_count + gradient.channels; }

  void cut(int wanted, int least_places) {
    slice_places = round_up(std::max(ceil_div(places, std::max(wanted, 1)), least_places), kChunk);
    slices = ceil_div(places, slice_places);
  }
};

/// A run of terms.
struct Terms {
  int row = 0;  ///< Of the window.
  int column = 0;
  int channel = 0;  ///< Within the group.
  int count = 0;
  int first = 0;  ///< Its first row in the result.
  bool ones;

  TERCEL_INLINE Terms(const Arguments& a, int run) : ones(run == a.runs) {
    int tap = run;
    channel = a.tap_runs.peel(tap) * kRun;
    row = tap / a.columns.size;
    column = tap % a.columns.size;
    count = run < a.runs ? min(kRun, a.depth - channel) : ones;
    first = tap * a.depth + channel;
  }

  TERCEL_INLINE Pixel source(const Arguments& a, int place) const {
    Pixel pixel{place};
    pixel.x = a.width.peel(pixel.image);
    pixel.y = a.height.peel(pixel.image);
    return tap_source(a.rows, a.columns, pixel, row, column);
  }
};

/// Each thread takes a run of terms and a run of filters.
__global__ void __launch_bounds__(128) sum_plainly(const __grid_constant__ Arguments a) {
  const int filter_runs = ceil_div(a.group_filters, kRun);
  const int group = thread_number() / filter_runs % a.groups;
  const int own_filter = thread_number() % filter_runs * kRun;
  const int filter = group * a.group_filters + own_filter;
  const Terms terms(a, thread_number() / filter_runs / a.groups);
  const auto run_at = [](const Image& image, int offset, int channel, int count) {
    return load_run({image.data, image.half, channel % kRun == 0, offset + channel, 1, count});
  };
  await_predecessors();
  if (terms.count == 0) return;

  Run sums[kRun] = {};
  const int filters = min(kRun, a.group_filters - own_filter);
  const int end = min(a.places, (blockIdx.y + 1) * a.slice_places);
  for (int place = blockIdx.y * a.slice_places; place < end; ++place) {
    const Pixel source = terms.source(a, place);
    if (!terms.ones && !contains(a.input, source)) continue;
    const Run x = terms.ones
                      ? Run{{1}}
                      : run_at(a.input, offset_of(a.input, source, 0), group * a.depth + terms.channel, terms.count);
    const Run gradient = run_at(a.gradient, place * a.gradient.pixel_stride, filter, filters);
#pragma unroll
    for (int i = 0; i < kRun; ++i) add_scaled(sums[i], gradient, x[i]);
  }
#pragma unroll
  for (int i = 0; i < kRun; ++i) {
    if (i >= terms.count) break;
    const int offset = (terms.first + i) * a.gradient.channels + filter;
    store_each<float>({a.scratch + size_t{blockIdx.y} * a.slice_floats(), false, false, offset, 1, filters}, sums[i]);
  }
}

/// A stage's rows are places. Sixteen spare bytes keep a column of them in different banks.
constexpr int row_bytes(int halves) { return 2 * halves + 16; }
constexpr int stage_bytes(int filters) { return kChunk * (row_bytes(kTileTerms) + row_bytes(filters)); }

/// A run of float16 that starts with a one.
[[maybe_unused]] __device__ const uint4 kOne = {0x3C00};

#if __CUDA_ARCH__ >= 800
TERCEL_INLINE void fetch_halves(uint32_t to, const void* from, int count) {
  asm volatile("cp.async.ca.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from), "r"(2 * count) : "memory");
}

/// Four 8 x 8 matrices, each transposed, because the sum runs down the stage's rows.
TERCEL_INLINE void load_transposed(uint32_t (&matrices)[4], uint32_t row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0,%1,%2,%3}, [%4];"
               : "=r"(matrices[0]), "=r"(matrices[1]), "=r"(matrices[2]), "=r"(matrices[3])
               : "r"(row)
               : "memory");
}
#endif

/// A block takes kTileTerms by 32 `Across` filters, and each of its warps 16 `Across` terms by 32 filters.
template <int Across>
__global__ void __launch_bounds__(kThreads, 2) sum_on_tensor_cores(const __grid_constant__ Arguments a) {
#if __CUDA_ARCH__ >= 800
  constexpr int kFilters = 32 * Across;
  constexpr int kFilterRuns = kFilters / kRun;
  constexpr int kTermRow = row_bytes(kTileTerms);
  constexpr int kFilterRow = row_bytes(kFilters);
  extern __shared__ uint4 stages[];
  const auto stage_at = [&](int chunk) { return shared_address(stages) + chunk % kStages * stage_bytes(kFilters); };
  const int begin = blockIdx.z * a.slice_places;
  const int end = min(a.places, begin + a.slice_places);
  const Terms terms(a, blockIdx.x * kTileRuns + threadIdx.x % kTileRuns);
  const int fetched_filter = blockIdx.y * kFilters + threadIdx.x % kFilterRuns * kRun;
  const int fetched_filters = max(0, min(kRun, a.gradient.channels - fetched_filter));

  const auto fetch = [&](int chunk) {
    const int first = begin + chunk * kChunk;
#pragma unroll
    for (int row = threadIdx.x / kTileRuns; row < kChunk; row += kThreads / kTileRuns) {
      const Pixel source = terms.source(a, first + row);
      const bool inside = !terms.ones && terms.count > 0 && first + row < end && contains(a.input, source);
      const void* from = static_cast<const __half*>(a.input.data) + offset_of(a.input, source, terms.channel);
      fetch_halves(stage_at(chunk) + row * kTermRow + threadIdx.x % kTileRuns * 16, inside ? from : &kOne,
                   inside ? terms.count : terms.ones);
    }
#pragma unroll
    for (int row = threadIdx.x / kFilterRuns; row < kChunk; row += kThreads / kFilterRuns) {
      const int count = first + row < end ? fetched_filters : 0;
      const int offset = count > 0 ? (first + row) * a.gradient.pixel_stride + fetched_filter : 0;
      fetch_halves(stage_at(chunk) + kChunk * kTermRow + row * kFilterRow + threadIdx.x % kFilterRuns * 16,
                   static_cast<const __half*>(a.gradient.data) + offset, count);
    }
    commit_copies();
  };

  const int top = threadIdx.x / 32 / Across * 16 * Across;
  const int left = threadIdx.x / 32 % Across * 32;
  const int lane = lane_number();
  float sums[Across][4][4] = {};
  await_predecessors();
  for (int chunk = 0; chunk < kStages - 1; ++chunk) fetch(chunk);
  for (int chunk = 0; begin + chunk * kChunk < end; ++chunk) {
    await_copies<kStages - 2>();
    __syncthreads();
    fetch(chunk + kStages - 1);
#pragma unroll
    for (int place = 0; place < kChunk; place += 16) {
      uint32_t gradient[2][4];
#pragma unroll
      for (int n = 0; n < 2; ++n) {
        load_transposed(gradient[n], stage_at(chunk) + kChunk * kTermRow + (place + lane % 16) * kFilterRow +
                                         2 * (left + 16 * n + lane / 16 * 8));
      }
#pragma unroll
      for (int m = 0; m < Across; ++m) {
        uint32_t x[4];
        load_transposed(
            x, stage_at(chunk) + (place + lane / 16 * 8 + lane % 8) * kTermRow + 2 * (top + 16 * m + lane / 8 % 2 * 8));
#pragma unroll
        for (int n = 0; n < 4; ++n) mma_half(sums[m][n], x, gradient[n / 2][n % 2 * 2], gradient[n / 2][n % 2 * 2 + 1]);
      }
    }
  }
  asm volatile("cp.async.wait_all;" ::: "memory");

  float* const slice = a.scratch + size_t{blockIdx.z} * a.slice_floats();
#pragma unroll
  for (int run = 0; run < 2 * Across; ++run) {
    const Terms own(a, blockIdx.x * kTileRuns + top / kRun + run);
    if (lane_row() >= own.count) continue;
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      const int filter = blockIdx.y * kFilters + left + i / 2 * 8 + lane % 4 * 2 + i % 2;
      if (filter < a.gradient.channels)
        slice[(own.first + lane_row()) * a.gradient.channels + filter] = sums[run / 2][i / 2][run % 2 * 2 + i % 2];
    }
  }
#endif
}

/// A column of threads shares each element's slices.
__global__ void __launch_bounds__(kThreads) add_slices(const __grid_constant__ Arguments a) {
  __shared__ float shares[kThreads];
  const int element = thread_number();
  await_predecessors();
  float sum = 0;
#pragma unroll 4
  for (int slice = threadIdx.y; slice < a.slices && element < a.slice_floats(); slice += blockDim.y) {
    sum += a.scratch[static_cast<size_t>(slice) * a.slice_floats() + element];
  }
  shares[threadIdx.y * blockDim.x + threadIdx.x] = sum;
  __syncthreads();
  if (threadIdx.y > 0 || element >= a.slice_floats()) return;
  for (int other = 1; other < blockDim.y; ++other) sum += shares[other * blockDim.x + threadIdx.x];
  (element < a.weight_count ? a.weights[element] : a.bias[element - a.weight_count]) = sum;
}

/// The slices depend only on the shapes, so every card adds in the same order.
Launch plain_launch(Arguments& a) {
  const int threads = (a.runs + 1) * a.groups * ceil_div(a.group_filters, kRun);
  a.cut(std::min((1 << 17) / threads, 1024), kChunk);
  return make_launch(sum_plainly, a, dim3(ceil_div(threads, 128), a.slices), dim3(128));
}

Launch tensor_core_launch(Arguments& a) {
  const int filters = a.gradient.channels;
  const int across = filters <= 32 ? 1 : filters <= 64 ? 2 : 4;
  dim3 grid(ceil_div(a.runs + 1, kTileRuns), ceil_div(filters, 32 * across));
  a.cut((across == 1 ? 512 : 256) / (grid.x * grid.y), 4 * kChunk);
  grid.z = a.slices;
  const auto kernel = across == 1   ? sum_on_tensor_cores<1>
                      : across == 2 ? sum_on_tensor_cores<2>
                                    : sum_on_tensor_cores<4>;
  return make_launch(kernel, a, grid, dim3(kThreads), kStages * stage_bytes(32 * across));
}

}  // namespace

size_t weight_gradient_scratch_bytes(const WeightGradient& work) {
  Arguments plain(work);
  Arguments tiled(work);
  plain_launch(plain);
  tensor_core_launch(tiled);
  return sizeof(float) * plain.slice_floats() * std::max(plain.slices, tiled.slices);
}

std::vector<Launch> weight_gradient(const WeightGradient& work, bool tensor_cores) {
  Arguments a(work);
  const Launch sum = tensor_cores && work.groups == 1 ? tensor_core_launch(a) : plain_launch(a);
  const int down = a.slices > 64 ? 16 : a.slices > 8 ? 4 : 1;
  return {sum,
          make_launch(add_slices, a, dim3(ceil_div(a.slice_floats(), kThreads / down)), dim3(kThreads / down, down))};
}

}  // namespace tercel::cuda
