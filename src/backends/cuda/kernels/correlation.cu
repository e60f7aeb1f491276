// The cost volume of optical-flow networks.

#include "backends/cuda/kernels/fragment.cuh"
#include "backends/cuda/kernels/images.hpp"

namespace tercel::cuda {
namespace {

TERCEL_INLINE Run activated_means(const Correlation& work, const Run& sums) {
  Run means[1] = {make_run([&](int i) { return sums[i] * (1.0F / work.first.channels); })};
  activate(work.activation, means);
  return means[0];
}

/// Eight displacements of one pixel, for any radius, type and card.
TERCEL_INLINE Run correlated(const Correlation& work, const Pixel& pixel, int displacement) {
  const int side = 2 * work.radius + 1;
  Run sums = {};
  for (int channel = 0; channel < work.first.channels; channel += kRun) {
    const Run first = load_run(work.first, pixel, channel);
#pragma unroll
    for (int i = 0; i < kRun; ++i) {
      const Pixel other{pixel.image, pixel.y + (displacement + i) / side - work.radius,
                        pixel.x + (displacement + i) % side - work.radius};
      if (!contains(work.second, other)) continue;
      const Run second = load_run(work.second, other, channel);
#pragma unroll
      for (int c = 0; c < kRun; ++c) sums[i] += first[c] * second[c];
    }
  }
  return activated_means(work, sums);
}

constexpr int kMaxRadius = 4;
constexpr int kMaxSide = 2 * kMaxRadius + 1;

struct BandArguments {
  Correlation work;
  Divisor tiles_x;
  Divisor height;
};

/// A lane's run as operands of two products. Both images order their channels in this way, so the sum is the same.
[[maybe_unused]] TERCEL_INLINE uint4 operand_run(const Image& image, const Pixel& pixel, int channel) {
  HalfRun run = {};
  if (contains(image, pixel) && channel + kRun <= image.channels) {
    run = load_halves(static_cast<const __half*>(image.data) + offset_of(image, pixel, 0) + channel);
  } else if (contains(image, pixel) && channel < image.channels) {
    run = narrow(load_run(image, pixel, channel));
  }
  return reinterpret_cast<const uint4&>(run);
}

/// On tensor cores. A block takes 16 pixels of a row, and each warp one vertical displacement: it multiplies them by
/// 24 pixels of the second image, and the horizontal displacements are a band of that product.
__global__ void __launch_bounds__(32 * kMaxSide) correlate_bands(const __grid_constant__ BandArguments a) {
#if __CUDA_ARCH__ >= 800
  __shared__ __align__(16) float volume[kFragmentPixels][round_up(kMaxSide * kMaxSide, kRun)];
  const Correlation& work = a.work;
  const int side = 2 * work.radius + 1;
  const int dy = threadIdx.x / 32;
  int image = blockIdx.x;
  const int left = a.tiles_x.peel(image) * kFragmentPixels;
  const int y = a.height.peel(image);
  const int x = left + lane_row();
  await_predecessors(a);

  float products[3][4] = {};
#pragma unroll 2
  for (int first = 0; first < work.first.channels; first += 32) {
    const int channel = first + lane_channel();
    const uint4 upper = operand_run(work.first, {image, y, x}, channel);
    const uint4 lower = operand_run(work.first, {image, y, x + 8}, channel);
    uint4 others[3];
#pragma unroll
    for (int j = 0; j < 3; ++j) {
      others[j] = operand_run(work.second, {image, y + dy - work.radius, x + 8 * j - work.radius}, channel);
    }
#pragma unroll
    for (int j = 0; j < 3; ++j) {
      mma_half(products[j], {upper.x, lower.x, upper.y, lower.y}, others[j].x, others[j].y);
      mma_half(products[j], {upper.z, lower.z, upper.w, lower.w}, others[j].z, others[j].w);
    }
  }
#pragma unroll
  for (int i = 0; i < 12; ++i) {
    const int row = lane_row() + i / 2 % 2 * 8;
    const int dx = i / 4 * 8 + lane_number() % 4 * 2 + i % 2 - row;
    if (dx >= 0 && dx < side) volume[row][dy * side + dx] = products[i / 4][i % 4];
  }
  __syncthreads();

  const int runs = ceil_div(side * side, kRun);
  const int row = threadIdx.x / runs;
  const int displacement = threadIdx.x % runs * kRun;
  if (row < kFragmentPixels && left + row < work.output.width) {
    const Run means = activated_means(work, load_floats(&volume[row][displacement]));
    store_run(work.output, {image, y, left + row}, displacement, means);
  }
#endif
}

}  // namespace

Launch correlate(const Correlation& work, const Capabilities& device) {
  const auto suits = [](const Image& image) { return image.half && image.aligned; };
  if (!device.mma || work.radius > kMaxRadius || !suits(work.first) || !suits(work.second)) {
    return launch_runs<Correlation, correlated>(work);
  }
  const Image& output = work.output;
  const int tiles_x = ceil_div(output.width, kFragmentPixels);
  return make_launch(correlate_bands, {work, Divisor(tiles_x), Divisor(output.height)},
                     dim3(tiles_x * output.height * output.batch), dim3(32 * (2 * work.radius + 1)));
}

}  // namespace tercel::cuda
