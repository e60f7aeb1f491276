#pragma once

// The arrangement of operands and sums that mma.sync and wgmma have in common.

#include "backends/cuda/kernels/epilogue.cuh"

namespace tercel::cuda {

inline constexpr int kFragmentPixels = 16;
inline constexpr int kFragmentChannels = 32;

/// A warp's sums for 16 pixels by 32 channels, as four 16x8 products. Lane l holds rows l / 4 and l / 4 + 8, and
/// columns 2 (l % 4) and 2 (l % 4) + 1 of each product.
struct Fragment {
  float sums[4][4];

  /// The lane's eight columns of its upper (0) or lower (1) row.
  TERCEL_INLINE Run run(int row) const {
    return make_run([&](int i) { return sums[i / 2][2 * row + i % 2]; });
  }

  TERCEL_INLINE void fill(const Run& bias) {
#pragma unroll
    for (int i = 0; i < kRun; ++i) sums[i / 2][i % 2] = sums[i / 2][2 + i % 2] = bias[i];
  }
};

/// The same, of whole numbers.
struct IntegerFragment {
  int32_t sums[4][4];

  /// Starts the lane's upper (0) or lower (1) row; see ByteOffsets.
  TERCEL_INLINE void start(const ByteOffsets& offsets, int row, const Pixel& pixel, int channel, bool first) {
    const int place = pixel.image == kOutside ? 0
                                              : offsets.rows.class_of(pixel.y) * offsets.row_stride +
                                                    offsets.columns.class_of(pixel.x) * offsets.column_stride;
    const Run bits = load_floats(reinterpret_cast<const float*>(offsets.table + place + channel));
#pragma unroll
    for (int i = 0; i < kRun; ++i) sums[i / 2][2 * row + i % 2] = __float_as_int(bits[i]) * first;
  }
};

template <bool Bytes>
using FragmentFor = std::conditional_t<Bytes, IntegerFragment, Fragment>;

TERCEL_INLINE Fragment as_floats(const Fragment& fragment) { return fragment; }
TERCEL_INLINE Fragment as_floats(const IntegerFragment& fragment) {
  Fragment floats;
#pragma unroll
  for (int i = 0; i < 16; ++i) floats.sums[i / 4][i % 4] = static_cast<float>(fragment.sums[i / 4][i % 4]);
  return floats;
}

/// Gives a fragment what its sums start from. `pixel(row)` is the lane's upper or lower pixel. Of the parts of
/// a split sum, all but the `first` start from zero.
template <typename PixelOf>
TERCEL_INLINE void start(Fragment& fragment, const Convolution& conv, PixelOf /*pixel*/, int channel,
                         bool first = true) {
  fragment.fill(first ? load_floats(conv.epilogue.bias + channel) : Run{});
}

template <typename PixelOf>
TERCEL_INLINE void start(IntegerFragment& fragment, const Convolution& conv, PixelOf pixel, int channel,
                         bool first = true) {
  fragment.start(conv.offsets, 0, pixel(0), channel, first);
  fragment.start(conv.offsets, 1, pixel(1), channel, first);
}

/// The output channel that is packed as a tile's `column`. It makes a lane's eight columns adjacent channels, so that
/// results go from registers to memory 16 bytes at a time with no exchange between lanes.
TERCEL_INLINE int fragment_channel(int column) {
  return column / kFragmentChannels * kFragmentChannels + column % 8 / 2 * kRun + column / 8 % 4 * 2 + column % 2;
}

TERCEL_INLINE int lane_number() { return threadIdx.x % 32; }
TERCEL_INLINE int lane_row() { return lane_number() / 4; }
TERCEL_INLINE int lane_channel() { return lane_number() % 4 * kRun; }

/// Moves the 16-byte pieces of a tile's rows of 32, 64 or 128 bytes, so that a column of them spans all banks of
/// shared memory. TMA and wgmma apply the same function.
TERCEL_INLINE uint32_t swizzle(uint32_t offset, uint32_t row_bytes) {
  return offset ^ ((offset >> 3) & (row_bytes - 16));
}

/// Finishes a row of fragments for any epilogue. `pixel(row)` gives the lane's upper or lower pixel, and `wanted(f)`
/// whether fragment f is this block's to finish. The fragments take turns in the first one's registers, so that one
/// copy of this long code serves them all.
template <int Count, typename PixelOf, typename Wanted>
TERCEL_INLINE void finish_general(const Epilogue& epilogue, PixelOf pixel, int channel, Fragment (&fragments)[Count],
                                  Wanted wanted) {
#pragma unroll 1
  for (int f = 0; f < Count; ++f) {
    Run run = fragments[0].run(0);
#pragma unroll 1
    for (int row = 0; row < 2 && wanted(f); ++row, run = fragments[0].run(1)) {
      const Pixel own = pixel(row);
      if (own.image != kOutside) finish_run(epilogue, own, channel + f * kFragmentChannels, run);
    }
#pragma unroll
    for (int i = 1; i < Count; ++i) fragments[i - 1] = fragments[i];
  }
}

/// The same for a plain epilogue, whose first residual has been requested.
template <int Count, bool Bytes, typename Wanted>
TERCEL_INLINE void finish_plain(const Epilogue& epilogue, PlainFinisher<2, Bytes>& finisher, int channel,
                                const Fragment (&fragments)[Count], Wanted wanted) {
#pragma unroll
  for (int f = 0; f < Count; ++f, channel += kFragmentChannels) {
    Run sums[2] = {fragments[f].run(0), fragments[f].run(1)};
    if (wanted(f)) {
      finisher.finish(epilogue, channel, sums, f + 1 < Count ? kFragmentChannels : 0);
    } else if (f + 1 < Count) {
      finisher.request_residual(epilogue, channel + kFragmentChannels);
    }
  }
}

/// Either of the two, for all the fragments.
template <bool Bytes, int Count, typename PixelOf>
TERCEL_INLINE void finish_fragments(const Convolution& conv, PixelOf pixel, int channel, Fragment (&fragments)[Count]) {
  const auto all = [](int) { return true; };
  if (!conv.epilogue.plain) return finish_general(conv.epilogue, pixel, channel, fragments, all);
  PlainFinisher<2, Bytes> finisher{{number_of(conv, pixel(0)), number_of(conv, pixel(1))}};
  finisher.request_residual(conv.epilogue, channel);
  finish_plain(conv.epilogue, finisher, channel, fragments, all);
}

/// sums[16x8] += a[16x16] b[16x8], in float16.
TERCEL_INLINE void mma_half(float (&sums)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

TERCEL_INLINE uint32_t to_tf32(float value) {
  uint32_t bits;
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(value));
  return bits;
}

/// sums[16x8] += a[16x8] b[8x8]
TERCEL_INLINE void mma_tf32(float (&sums)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
  asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

/// Floats as sums of two TF32 numbers, which have 11 significant bits each.
struct SplitFloats {
  uint32_t high[4];
  uint32_t low[4];

  TERCEL_INLINE explicit SplitFloats(const uint32_t (&floats)[4]) {
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      high[i] = to_tf32(__uint_as_float(floats[i]));
      low[i] = __float_as_uint(__uint_as_float(floats[i]) - __uint_as_float(high[i]));
    }
  }
};

/// sums[16x8] += a[16x8] b[8x8], with the two registers of `b` from `first` on.
/// a b = high high + high low + low high, to 2^-21. Tensor cores round their sums towards zero, a bias that would grow
/// with the length of the sum, so the running total is kept outside them.
TERCEL_INLINE void add_split_product(float (&sums)[4], const SplitFloats& a, const SplitFloats& b, int first) {
  float product[4] = {};
  mma_tf32(product, a.low, b.high[first], b.high[first + 1]);
  mma_tf32(product, a.high, b.low[first], b.low[first + 1]);
  mma_tf32(product, a.high, b.high[first], b.high[first + 1]);
#pragma unroll
  for (int i = 0; i < 4; ++i) sums[i] += product[i];
}

TERCEL_INLINE void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

template <int Pending>
TERCEL_INLINE void await_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
}

}  // namespace tercel::cuda
