// The gradients of the cost volume and the warp, and generated pairs.

#include "backends/cuda/kernels/common.cuh"
#include "backends/cuda/training/flow.hpp"
#include "ops/scene_math.hpp"
#include "ops/warp_math.hpp"

namespace tercel::cuda {
namespace {

TERCEL_INLINE float element(const Image& image, const Pixel& pixel, int channel) {
  return load(image.data, image.half, offset_of(image, pixel, channel));
}

/// first(p) met second(p + shift) in cost(p, shift).
__device__ Run met_features(const CostVolumeRouting& work, const Pixel& pixel, int channel) {
  const int sign = work.by_second ? -1 : 1;
  Run sums{};
  for (int down = -work.radius, shift = 0; down <= work.radius; ++down) {
#pragma unroll 3
    for (int across = -work.radius; across <= work.radius; ++across, ++shift) {
      const Pixel met{pixel.image, pixel.y + sign * down, pixel.x + sign * across};
      if (!contains(work.other, met)) continue;
      add_scaled(sums, load_run(work.other, met, channel), element(work.gradient, work.by_second ? met : pixel, shift));
    }
  }
  return make_run([&](int i) { return sums[i] / work.other.channels; });
}

/// Calls `visit(source, x, y, across, down)` for those of a pixel's four sources that lie in the image.
template <typename Visit>
TERCEL_INLINE void for_each_source(const WarpRouting& work, const Pixel& pixel, Visit visit) {
  const WarpTaps<float> x(pixel.x, element(work.flow, pixel, 0), work.scale.x, work.flow.width, work.border);
  const WarpTaps<float> y(pixel.y, element(work.flow, pixel, 1), work.scale.y, work.flow.height, work.border);
#pragma unroll
  for (int corner = 0; corner < 4; ++corner) {
    const Pixel source{pixel.image, y.first + corner / 2, x.first + corner % 2};
    if (contains(work.features, source)) visit(source, x, y, corner % 2, corner / 2);
  }
}

__device__ Run by_flow(const WarpRouting& work, const Pixel& pixel, int /*channel*/) {
  Run result{};
  for_each_source(work, pixel, [&](const Pixel& source, const auto& x, const auto& y, int across, int down) {
    float agreement = 0;
    for (int channel = 0; channel < work.features.channels; channel += kRun) {
      const Run features = load_run(work.features, source, channel);
      const Run gradient = load_run(work.gradient, pixel, channel);
#pragma unroll
      for (int i = 0; i < kRun; ++i) agreement += features[i] * gradient[i];
    }
    result[0] += agreement * y.weight(down) * x.weight_slope(across);
    result[1] += agreement * y.weight_slope(down) * x.weight(across);
  });
  return result;
}

// Any number of pixels may have read one source. They add to it in fixed point, so that their order does not matter.
constexpr float kUnit = 0x1p-32F;

TERCEL_INLINE int64_t* sums_at(const WarpRouting& work, const Pixel& pixel) {
  const Image& image = work.features;
  return work.sums + ((pixel.image * image.height + pixel.y) * image.width + pixel.x) * image.channels;
}

struct Scattering {
  WarpRouting work;
  RunGrid grid;  ///< With a run for each channel.
};

__global__ void clear_sums(const __grid_constant__ Scattering a) {
  Pixel pixel;
  int channel;
  await_predecessors();
  if (a.grid.locate(pixel, channel)) a.work.sums[thread_number()] = 0;
}

__global__ void add_to_sources(const __grid_constant__ Scattering a) {
  Pixel pixel;
  int channel;
  await_predecessors();
  if (!a.grid.locate(pixel, channel)) return;
  channel /= kRun;
  const float gradient = element(a.work.gradient, pixel, channel);
  // One that has overflowed would come out as a number.
  if (!isfinite(gradient)) return;
  for_each_source(a.work, pixel, [&](const Pixel& source, const auto& x, const auto& y, int across, int down) {
    atomicAdd(reinterpret_cast<unsigned long long*>(sums_at(a.work, source) + channel),
              __float2ll_rn(gradient * y.weight(down) * x.weight(across) / kUnit));
  });
}

__device__ Run read_sums(const WarpRouting& work, const Pixel& pixel, int channel) {
  const int64_t* sums = sums_at(work, pixel) + channel;
  return make_run([&](int i) { return channel + i < work.features.channels ? sums[i] * kUnit : 0; });
}

/// A block draws a patch of one frame, having fetched its scene.
__global__ void __launch_bounds__(256) render(const __grid_constant__ Rendering work) {
  __shared__ float fetched[scene::kSceneFloats];
  const int frame = blockIdx.z % 2;
  const Pixel pixel{static_cast<int>(blockIdx.z / 2), static_cast<int>(blockIdx.y * blockDim.y + threadIdx.y),
                    static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x)};
  await_predecessors();
  for (int i = threadIdx.y * blockDim.x + threadIdx.x; i < scene::kSceneFloats; i += blockDim.x * blockDim.y) {
    fetched[i] = static_cast<const float*>(work.scenes)[pixel.image * scene::kSceneFloats + i];
  }
  __syncthreads();
  if (!contains(work.flow, pixel)) return;
  const scene::Sight sight =
      reinterpret_cast<const scene::Scene*>(fetched)->look(pixel.x, pixel.y, frame, {work.texels});
  store_run(work.frames[frame], pixel, 0, {{sight.colour[0], sight.colour[1], sight.colour[2]}});
  if (frame == 0) store_run(work.flow, pixel, 0, {{sight.flow.x, sight.flow.y}});
}

}  // namespace

Launch cost_volume_gradient(const CostVolumeRouting& work) {
  return launch_runs<CostVolumeRouting, met_features>(work);
}
Launch warp_gradient_by_flow(const WarpRouting& work) { return launch_runs<WarpRouting, by_flow>(work); }

std::vector<Launch> warp_gradient_by_features(const WarpRouting& work) {
  const Image& image = work.features;
  const Scattering arguments{work, RunGrid(image.batch, image.height, image.width, image.channels * kRun)};
  return {make_flat_launch(clear_sums, arguments, arguments.grid.threads()),
          make_flat_launch(add_to_sources, arguments, arguments.grid.threads()),
          launch_runs<WarpRouting, read_sums>(work)};
}

Launch render_pairs(const Rendering& work) {
  const Image& flow = work.flow;
  return make_launch(render, work, dim3(ceil_div(flow.width, 8), ceil_div(flow.height, 32), 2 * flow.batch),
                     dim3(8, 32));
}

}  // namespace tercel::cuda
