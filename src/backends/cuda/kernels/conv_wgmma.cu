// Implicit-GEMM convolution for Hopper, in float16 and int8. One thread keeps the copy engine filling a ring of stages,
// and one to four warpgroups multiply them.

#include "backends/cuda/kernels/conv_wgmma.hpp"
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
#include "backends/cuda/kernels/hopper.cuh"
#endif

namespace tercel::cuda {
namespace {

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

constexpr int kFragmentBytes = kFragmentPixels * kFragmentChannels * sizeof(float);

/// A block's shared memory, its share of the sum, and a position in its ring of stages.
struct Pipeline {
  const WgmmaTiling& tiling;
  uint32_t shared;
  int first_step;
  int steps;
  int stage = 0;
  uint32_t lap = 0;

  TERCEL_INLINE Pipeline(const WgmmaTiling& of, uint32_t memory) : tiling(of), shared(memory) {
    first_step = tiling.steps * blockIdx.x;
    int end = first_step + tiling.steps;
    tiling.split.peel(first_step);
    tiling.split.peel(end);
    steps = end - first_step;
  }

  TERCEL_INLINE Barrier filled(int index) const { return {shared + 8 * index}; }
  TERCEL_INLINE Barrier emptied(int index) const { return {shared + 8 * (kMaxStages + index)}; }
  TERCEL_INLINE Barrier partial_sums() const { return {shared + 8 * 2 * kMaxStages}; }

  TERCEL_INLINE uint32_t inputs(int index) const { return shared + kBarrierBytes + index * tiling.input_stage_bytes; }
  TERCEL_INLINE uint32_t weights(int index) const { return inputs(tiling.stages) + index * tiling.weight_stage_bytes; }

  TERCEL_INLINE void advance() {
    if (++stage == tiling.stages) stage = 0, lap ^= 1;
  }
};

TERCEL_INLINE Pixel tile_corner(const WgmmaTiling& tiling, int tile) {
  const int x = tiling.tiles_x.peel(tile) * tiling.tile_width;
  const int y = tiling.tiles_y.peel(tile) * tiling.tile_height;
  return {tile, y, x};
}

TERCEL_INLINE void produce(const WgmmaArguments& a, Pipeline ring) {
  const WgmmaTiling& tiling = a.tiling;
  const Convolution& conv = a.conv;
  const uint32_t weight_bytes = tiling.weight_stage_bytes;
  const std::byte* weights = static_cast<const std::byte*>(conv.weights) +
                             size_t{weight_bytes} * (blockIdx.y * tiling.steps + ring.first_step);

  // Weights depend on no other kernel: the ring gets the first ones now, and the cache the rest.
  prefetch(a.input);
  int early = min(ring.steps, tiling.stages);
  for (int step = 0; step < early; ++step) {
    ring.filled(step).arrive_expecting(tiling.box_bytes + weight_bytes);
    copy_bytes(ring.weights(step), weights + step * weight_bytes, weight_bytes, ring.filled(step));
  }
  for (int step = early + blockIdx.z; step < ring.steps; step += gridDim.z) {
    prefetch_to_l2(weights + step * weight_bytes, weight_bytes);
  }
  int first_chunk = ring.first_step;
  const int first_column = tiling.window_width.peel(first_chunk);
  const int first_row = tiling.window_height.peel(first_chunk);
  await_predecessors();

  for (int tile = blockIdx.z; tile < tiling.tiles; tile += gridDim.z, early = 0) {
    const Pixel corner = tile_corner(tiling, tile);
    const int top = corner.y * conv.rows.stride - conv.rows.pad;
    const int left = corner.x * conv.columns.stride - conv.columns.pad;
    int channel = first_chunk * tiling.chunk;
    int row = first_row;
    int column = first_column;
#pragma unroll 1
    for (int step = 0; step < ring.steps; ++step, ring.advance()) {
      const Barrier filled = ring.filled(ring.stage);
      if (step >= early) {
        ring.emptied(ring.stage).await(ring.lap ^ 1);
        filled.arrive_expecting(tiling.box_bytes + (tiling.resident ? 0 : weight_bytes));
        if (!tiling.resident) copy_bytes(ring.weights(ring.stage), weights + step * weight_bytes, weight_bytes, filled);
      }
      const Pixel source{corner.image, top + row * conv.rows.dilation, left + column * conv.columns.dilation};
      copy_box(ring.inputs(ring.stage), a.input, source, channel, filled);
      if (++column == tiling.window_width.value()) column = 0, ++row;
      if (row == tiling.window_height.value()) row = 0, channel += tiling.chunk;
    }
  }
}

/// Adds one tile's products. A stage holds `RowBytes` of input channels for a window of Side x Side taps.
template <int RowBytes, int Side, typename Sums, int Count>
TERCEL_INLINE void multiply(const WgmmaArguments& a, Pipeline& ring, int warpgroup, Sums (&sums)[Count]) {
  constexpr int kRow = RowBytes / 16;  // Addresses count 16 bytes here.
  const uint32_t tap_across = a.conv.columns.dilation * kRow;
  const uint32_t tap_down = a.conv.rows.dilation * a.tiling.pitch.value() * kRow;
  const bool signals = lane_number() == 0;
  int previous = -1;
  pin(sums);
#pragma unroll 1
  for (int step = 0; step < ring.steps; ++step, ring.advance()) {
    const uint32_t inputs = matrix_start(ring.inputs(ring.stage)) + warpgroup * kWarpgroupPixels * kRow;
    const uint32_t weights = matrix_start(ring.weights(a.tiling.resident ? step : ring.stage));
    ring.filled(ring.stage).await(ring.lap);
    begin_products();
#pragma unroll
    for (int tap = 0; tap < Side * Side; ++tap) {
#pragma unroll
      for (int terms = 0; terms < kRow; terms += 2) {
        wgmma(sums, describe_matrix<RowBytes>(inputs + tap / Side * tap_down + tap % Side * tap_across + terms),
              describe_matrix<RowBytes>(weights + tap * Count * kFragmentChannels * kRow + terms));
      }
      if (tap == 0) {  // With new work queued behind them, wait for the last stage's products and hand it back.
        commit_products();
        await_products<1>();
        if (previous >= 0 && signals) ring.emptied(previous).arrive();
      }
    }
    if (Side > 1) commit_products();
    previous = ring.stage;
  }
  await_products<0>();
  pin(sums);
  if (signals) ring.emptied(previous).arrive();
}

template <typename Sums, int Count>
TERCEL_INLINE void multiply(const WgmmaArguments& a, Pipeline& ring, int warpgroup, Sums (&sums)[Count]) {
  const int bytes = a.tiling.row_bytes;
  if (a.tiling.patch) {
    if (bytes == 128) return multiply<128, 3>(a, ring, warpgroup, sums);
    if (bytes == 64) return multiply<64, 3>(a, ring, warpgroup, sums);
    return multiply<32, 3>(a, ring, warpgroup, sums);
  }
  if (bytes == 128) return multiply<128, 1>(a, ring, warpgroup, sums);
  if (bytes == 64) return multiply<64, 1>(a, ring, warpgroup, sums);
  return multiply<32, 1>(a, ring, warpgroup, sums);
}

/// When the blocks of a cluster split a sum, they deal out the tile's fragments. Each block sends its part of a
/// fragment to the owner, which adds the parts in a fixed order and finishes it.
struct Share {
  int owner;
  uint32_t inbox;  ///< This lane's place in the first of the owner's split - 1 parts. It reuses the ring.

  TERCEL_INLINE Share(const Pipeline& ring, int fragment) {
    owner = ring.tiling.split.peel(fragment);
    inbox = ring.inputs(0) + fragment * (gridDim.x - 1) * kFragmentBytes + lane_number() * 16;
  }
  TERCEL_INLINE bool mine() const { return owner == blockIdx.x; }
};

TERCEL_INLINE void add_parts(const Share& share, Fragment& fragment) {
  const auto* parts = static_cast<const float4*>(__cvta_shared_to_generic(share.inbox));
#pragma unroll 1
  for (int part = 1; part < gridDim.x; ++part) {
#pragma unroll
    for (float (&sums)[4] : fragment.sums) {
      const float4 added = *parts;
      sums[0] += added.x, sums[1] += added.y, sums[2] += added.z, sums[3] += added.w;
      parts += 32;
    }
  }
}

template <int Count>
TERCEL_INLINE void exchange(const Pipeline& ring, int warp, Fragment (&sums)[Count]) {
  meet_cluster();  // Every block is done with its ring.
#pragma unroll
  for (int f = 0; f < Count; ++f) {
    const Share share(ring, warp * Count + f);
    if (share.mine()) continue;
    const int part = blockIdx.x - (blockIdx.x > share.owner);
    const uint32_t to = in_block(share.inbox + part * kFragmentBytes, share.owner);
    const Barrier done{in_block(ring.partial_sums().address, share.owner)};
#pragma unroll
    for (int j = 0; j < 4; ++j) send(to + j * 32 * 16, sums[f].sums[j], done);
  }
  ring.partial_sums().await(0);
#pragma unroll
  for (int f = 0; f < Count; ++f) {
    if (const Share share(ring, warp * Count + f); share.mine()) add_parts(share, sums[f]);
  }
}

TERCEL_INLINE Pixel output_pixel(const WgmmaArguments& a, int tile, int row) {
  const Pixel corner = tile_corner(a.tiling, tile);
  const int column = a.tiling.pitch.peel(row);
  const Pixel pixel{corner.image, corner.y + row, corner.x + column};
  const bool inside =
      row < a.tiling.tile_height && column < a.tiling.tile_width && pixel.y < a.conv.height && pixel.x < a.conv.width;
  return {inside ? pixel.image : kOutside, pixel.y, pixel.x};
}

template <int Count, bool Bytes>
TERCEL_INLINE void consume(const WgmmaArguments& a, Pipeline ring, int warp) {
  const Epilogue& epilogue = a.conv.epilogue;
  const int first_channel = blockIdx.y * Count * kFragmentChannels + lane_channel();
  const bool split = gridDim.x > 1;

#pragma unroll 1
  for (int tile = blockIdx.z; tile < a.tiling.tiles; tile += gridDim.z) {
    const auto pixel = [&](int row) { return output_pixel(a, tile, warp * kFragmentPixels + lane_row() + 8 * row); };
    FragmentFor<Bytes> products[Count];
#pragma unroll
    for (int f = 0; f < Count; ++f)
      start(products[f], a.conv, pixel, first_channel + f * kFragmentChannels, blockIdx.x == 0);
    PlainFinisher<2, Bytes> finisher{{number_of(a.conv, pixel(0)), number_of(a.conv, pixel(1))}};
    if (tile == blockIdx.z) {
      await_predecessors(a);
      if (Bytes && warp == 0)
        prefetch_tables(epilogue, blockIdx.y * Count * kFragmentChannels, Count * kFragmentChannels);
    }
    if (epilogue.plain) finisher.request_residual(epilogue, first_channel);

    multiply(a, ring, warp / 4, products);
    Fragment sums[Count];
#pragma unroll
    for (int f = 0; f < Count; ++f) sums[f] = as_floats(products[f]);
    if (split) exchange(ring, warp, sums);

    const auto mine = [&](int f) { return !split || Share(ring, warp * Count + f).mine(); };
    if (epilogue.plain) {
      finish_plain(epilogue, finisher, first_channel, sums, mine);
    } else {
      finish_general(epilogue, pixel, first_channel, sums, mine);
    }
  }
}

#endif

template <int Channels, bool Bytes>
__global__ void __maxnreg__(wgmma_registers(Channels, Bytes)) wgmma_conv(const __grid_constant__ WgmmaArguments a) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  constexpr int kCount = Channels / kFragmentChannels;
  extern __shared__ __align__(1024) std::byte memory[];
  const Pipeline ring(a.tiling, shared_address(memory));
  const int consumers = blockDim.x / 32 - 1;
  const int warp = __shfl_sync(~0U, threadIdx.x / 32, 0);  // Tells the compiler that it is uniform.

  if (threadIdx.x < a.tiling.stages) {
    ring.filled(threadIdx.x).initialise(1);
    ring.emptied(threadIdx.x).initialise(consumers);
    if (threadIdx.x == 0) {
      int owned = consumers * kCount + gridDim.x - 1 - blockIdx.x;
      a.tiling.split.peel(owned);
      ring.partial_sums().initialise(1);
      ring.partial_sums().arrive_expecting(owned * (gridDim.x - 1) * kFragmentBytes);
    }
    publish_barriers();
  }
  __syncthreads();

  if (warp < consumers) {
    consume<kCount, Bytes>(a, ring, warp);
  } else if (elect_one()) {
    produce(a, ring);
  }
#endif
}

}  // namespace

WgmmaKernel wgmma_kernel(int tile_channels, bool bytes) {
  constexpr WgmmaKernel kKernels[][4] = {
      {wgmma_conv<32, false>, wgmma_conv<64, false>, wgmma_conv<96, false>, wgmma_conv<128, false>},
      {wgmma_conv<32, true>, wgmma_conv<64, true>, wgmma_conv<96, true>, wgmma_conv<128, true>}};
  return kKernels[bytes][tile_channels / 32 - 1];
}

}  // namespace tercel::cuda
