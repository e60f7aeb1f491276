#pragma once

// What every kernel uses: ordering against its predecessors, and reading and writing images of either type.

#include <cuda_fp16.h>

#include "backends/cuda/kernels/image.hpp"
#include "backends/cuda/kernels/launch.hpp"

#define TERCEL_INLINE __device__ __forceinline__

namespace tercel::cuda {

/// Waits for the predecessors' results, then lets the successors start loading their weights. Every kernel calls it
/// before it touches an activation; what it does earlier overlaps the kernels before it.
TERCEL_INLINE void await_predecessors() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;\n griddepcontrol.launch_dependents;" ::: "memory");
#endif
}

/// The same, having first brought the kernel's arguments into the constant cache, so that no miss comes later, when
/// nothing would hide it.
template <typename Arguments>
TERCEL_INLINE void await_predecessors(const Arguments& arguments) {
#if __CUDA_ARCH__ >= 900
  uint32_t mixed = 0;
#pragma unroll
  for (int word = 0; word < sizeof arguments / 4; word += 16)
    mixed ^= reinterpret_cast<const uint32_t*>(&arguments)[word];
  if (mixed == 0x9E3779B9) __nanosleep(0);  // Harmless, and keeps the loads.
#endif
  await_predecessors();
}

TERCEL_INLINE int thread_number() { return blockIdx.x * blockDim.x + threadIdx.x; }

TERCEL_INLINE uint32_t shared_address(const void* pointer) { return __cvta_generic_to_shared(pointer); }

TERCEL_INLINE float load(const void* data, bool half, int offset) {
  return half ? __half2float(static_cast<const __half*>(data)[offset]) : static_cast<const float*>(data)[offset];
}

TERCEL_INLINE bool overflows_half(float value) { return (fabsf(value) >= 65520.0F) & (fabsf(value) < INFINITY); }

TERCEL_INLINE void store(void* data, bool half, int offset, float value, uint8_t* overflow) {
  if (half) {
    static_cast<__half*>(data)[offset] = value;
    if (overflows_half(value)) *overflow = 1;
  } else {
    static_cast<float*>(data)[offset] = value;
  }
}

struct Pixel {
  int image;
  int y;
  int x;
};

TERCEL_INLINE int offset_of(const Image& image, const Pixel& pixel, int channel) {
  return pixel.image * image.batch_stride + pixel.y * image.row_stride + pixel.x * image.pixel_stride +
         channel * image.channel_stride;
}

TERCEL_INLINE bool contains(const Image& image, const Pixel& pixel) {
  return static_cast<unsigned>(pixel.y) < image.height && static_cast<unsigned>(pixel.x) < image.width;
}

/// The input pixel under a tap of the window for an output pixel. It may lie in the padding.
TERCEL_INLINE Pixel tap_source(const Slide& rows, const Slide& columns, const Pixel& pixel, int row, int column) {
  return {pixel.image, pixel.y * rows.stride - rows.pad + row * rows.dilation,
          pixel.x * columns.stride - columns.pad + column * columns.dilation};
}

/// kRun adjacent channels of one pixel.
struct Run {
  float values[kRun];

  TERCEL_INLINE float& operator[](int i) { return values[i]; }
  TERCEL_INLINE float operator[](int i) const { return values[i]; }
};

/// Sets each value of a run to `value(i)`.
template <typename Value>
TERCEL_INLINE Run make_run(Value value) {
  Run run;
#pragma unroll
  for (int i = 0; i < kRun; ++i) run[i] = value(i);
  return run;
}

struct alignas(16) HalfRun {
  __half2 pairs[kRun / 2];
};

TERCEL_INLINE HalfRun load_halves(const void* address) {
  const uint4 bits = *static_cast<const uint4*>(address);
  return reinterpret_cast<const HalfRun&>(bits);
}

TERCEL_INLINE Run widen(const HalfRun& run) {
  return make_run([&](int i) { return i % 2 == 0 ? __low2float(run.pairs[i / 2]) : __high2float(run.pairs[i / 2]); });
}

TERCEL_INLINE Run load_floats(const float* address) {
  const float4 low = reinterpret_cast<const float4*>(address)[0];
  const float4 high = reinterpret_cast<const float4*>(address)[1];
  return {{low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w}};
}

TERCEL_INLINE HalfRun narrow(const Run& run) {
  HalfRun halves;
#pragma unroll
  for (int i = 0; i < kRun / 2; ++i) halves.pairs[i] = __floats2half2_rn(run[2 * i], run[2 * i + 1]);
  return halves;
}

TERCEL_INLINE void store_halves(void* address, const HalfRun& halves) {
  *static_cast<uint4*>(address) = reinterpret_cast<const uint4&>(halves);
}

/// Where a run lies. Only its first `count` elements exist.
struct RunPlace {
  void* data;
  bool half;
  bool aligned;
  int offset;
  int stride;
  int count;

  TERCEL_INLINE bool whole() const { return aligned && count >= kRun; }
  template <typename Element>
  TERCEL_INLINE Element* first() const {
    return static_cast<Element*>(data) + offset;
  }
};

/// Zeros take the place of elements that do not exist.
TERCEL_INLINE Run load_run(const RunPlace& at) {
  if (at.whole()) return at.half ? widen(load_halves(at.first<__half>())) : load_floats(at.first<float>());
  if (at.half)
    return make_run([&](int i) { return i < at.count ? __half2float(at.first<__half>()[i * at.stride]) : 0; });
  return make_run([&](int i) { return i < at.count ? at.first<float>()[i * at.stride] : 0; });
}

template <typename Element>
TERCEL_INLINE void store_each(const RunPlace& at, const Run& run) {
#pragma unroll
  for (int i = 0; i < kRun; ++i) {
    if (i < at.count) at.first<Element>()[i * at.stride] = run[i];
  }
}

TERCEL_INLINE void store_run(const RunPlace& at, const Run& run, uint8_t* overflow) {
  if (at.half) {
    at.whole() ? store_halves(at.first<__half>(), narrow(run)) : store_each<__half>(at, run);
    bool overflowed = false;
#pragma unroll
    for (int i = 0; i < kRun; ++i) overflowed |= (i < at.count) & overflows_half(run[i]);
    if (overflowed) *overflow = 1;
  } else if (at.whole()) {
    reinterpret_cast<float4*>(at.first<float>())[0] = {run[0], run[1], run[2], run[3]};
    reinterpret_cast<float4*>(at.first<float>())[1] = {run[4], run[5], run[6], run[7]};
  } else {
    store_each<float>(at, run);
  }
}

/// The run that starts at `channel`, a multiple of kRun.
TERCEL_INLINE RunPlace place_of(const Image& image, const Pixel& pixel, int channel) {
  return {image.data,           image.half,
          image.aligned,        offset_of(image, pixel, channel),
          image.channel_stride, image.channels - channel};
}

/// A run of bytes, as it lies in memory.
using ByteRun = uint2;

// A whole number below 2^23, added to this, is the low bits of the sum. That is quicker than the conversion units.
inline constexpr float kByteBase = 0x1p23F;

TERCEL_INLINE Run widen(const ByteRun& run) {
  return make_run([&](int i) {
    return __uint_as_float(__byte_perm(i < 4 ? run.x : run.y, __float_as_uint(kByteBase), 0x7650 + i % 4)) - kByteBase;
  });
}

/// Rounds values from 0 to 255.
TERCEL_INLINE ByteRun to_bytes(const Run& run) {
  const auto pair = [&](int i) {
    return __byte_perm(__float_as_uint(run[i] + kByteBase), __float_as_uint(run[i + 1] + kByteBase), 0x40);
  };
  return {__byte_perm(pair(0), pair(2), 0x5410), __byte_perm(pair(4), pair(6), 0x5410)};
}

/// A HalfRun or a ByteRun, in one load.
template <typename Stored>
TERCEL_INLINE Stored load_stored(const void* address) {
  if constexpr (sizeof(Stored) == sizeof(HalfRun)) {
    return load_halves(address);
  } else {
    return *static_cast<const ByteRun*>(address);
  }
}

TERCEL_INLINE Run load_run(const Image& image, const Pixel& pixel, int channel) {
  const RunPlace at = place_of(image, pixel, channel);
  if (!image.bytes) return load_run(at);
  if (at.whole()) return widen(*reinterpret_cast<const ByteRun*>(at.first<uint8_t>()));
  return make_run([&](int i) { return i < at.count ? at.first<uint8_t>()[i * at.stride] : 0; });
}

TERCEL_INLINE void store_run(const Image& image, const Pixel& pixel, int channel, const Run& run) {
  const RunPlace at = place_of(image, pixel, channel);
  if (!image.bytes) return store_run(at, run, image.overflow);
  const ByteRun bytes = to_bytes(run);
  if (at.whole()) {
    *reinterpret_cast<ByteRun*>(at.first<uint8_t>()) = bytes;
    return;
  }
#pragma unroll
  for (int i = 0; i < kRun; ++i) {
    if (i < at.count) at.first<uint8_t>()[i * at.stride] = (i < 4 ? bytes.x : bytes.y) >> (i % 4 * 8);
  }
}

/// An Affine's entries for one run.
struct AffineRun {
  Run scales;
  Run offsets;

  TERCEL_INLINE AffineRun(const Affine& affine, int channel)
      : scales(load_floats(affine.scales + channel)), offsets(load_floats(affine.offsets + channel)) {}

  TERCEL_INLINE Run operator()(const Run& x) const {
    return make_run([&](int i) { return fmaf(x[i], scales[i], offsets[i]); });
  }
  /// For a function that maps a grid's range onto 0 to 1, where saturating is free: the level, not yet rounded.
  TERCEL_INLINE Run levels(const Run& x) const {
    return make_run([&](int i) { return 255 * __saturatef(fmaf(x[i], scales[i], offsets[i])); });
  }
};

TERCEL_INLINE void add_scaled(Run& sums, const Run& run, float weight) {
  sums = make_run([&](int i) { return fmaf(run[i], weight, sums[i]); });
}

/// Gives each thread of a flat launch one run of an image.
class RunGrid {
 public:
  RunGrid() = default;
  RunGrid(int batch, int height, int width, int channels)
      : runs_(ceil_div(channels, kRun)), width_(width), height_(height), batch_(batch) {}
  explicit RunGrid(const Image& image) : RunGrid(image.batch, image.height, image.width, image.channels) {}

  [[nodiscard]] int64_t threads() const { return int64_t{batch_} * height_.value() * width_.value() * runs_.value(); }

  /// False for the spare threads of the last block.
  TERCEL_INLINE bool locate(Pixel& pixel, int& channel) const {
    pixel.image = thread_number();
    channel = runs_.peel(pixel.image) * kRun;
    pixel.x = width_.peel(pixel.image);
    pixel.y = height_.peel(pixel.image);
    return pixel.image < batch_;
  }

 private:
  Divisor runs_;
  Divisor width_;
  Divisor height_;
  int batch_ = 0;
};

template <typename Work>
struct GridWork {
  Work work;
  RunGrid grid;
};

template <typename Work, Run (*Compute)(const Work&, const Pixel&, int)>
__global__ void __launch_bounds__(256) each_run(const __grid_constant__ GridWork<Work> arguments) {
  Pixel pixel;
  int channel;
  const bool inside = arguments.grid.locate(pixel, channel);
  await_predecessors(arguments);
  if (inside) store_run(arguments.work.output, pixel, channel, Compute(arguments.work, pixel, channel));
}

/// Sets each run of `work.output` to `Compute(work, pixel, channel)`.
template <typename Work, Run (*Compute)(const Work&, const Pixel&, int)>
Launch launch_runs(const Work& work) {
  const RunGrid grid(work.output);
  return make_flat_launch(each_run<Work, Compute>, {work, grid}, grid.threads());
}

}  // namespace tercel::cuda
