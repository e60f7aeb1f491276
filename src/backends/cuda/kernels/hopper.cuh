#pragma once

// Hopper's instructions: transaction barriers, the copy engine (TMA), clusters and warpgroup products.
// Shared memory is named by 32-bit addresses throughout.

#include <cuda.h>

#include "backends/cuda/kernels/fragment.cuh"

namespace tercel::cuda {

/// An mbarrier. A phase ends when all its arrivals and all the bytes that they announced have come.
struct Barrier {
  uint32_t address;

  TERCEL_INLINE void initialise(int arrivals) const {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(address), "r"(arrivals) : "memory");
  }
  TERCEL_INLINE void arrive() const {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(address) : "memory");
  }
  TERCEL_INLINE void arrive_expecting(uint32_t bytes) const {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(address), "r"(bytes) : "memory");
  }
  /// Waits for the end of the latest phase whose number has this parity.
  TERCEL_INLINE void await(uint32_t parity) const {
    asm volatile(
        "{ .reg .pred done;\n"
        "again: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1;\n"
        "@!done bra again; }" ::"r"(address),
        "r"(parity)
        : "memory");
  }
};

/// Shows freshly initialised barriers to the copy engine and to the cluster.
TERCEL_INLINE void publish_barriers() {
  asm volatile("fence.mbarrier_init.release.cluster;\n fence.proxy.async.shared::cta;" ::: "memory");
}

/// True in one lane of a converged warp.
TERCEL_INLINE bool elect_one() {
  uint32_t elected;
  asm volatile("{ .reg .pred p;\n elect.sync _|p, 0xffffffff;\n selp.u32 %0, 1, 0, p; }" : "=r"(elected));
  return elected != 0;
}

TERCEL_INLINE void copy_bytes(uint32_t to, const void* from, uint32_t bytes, Barrier done) {
  asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(to),
               "l"(from), "r"(bytes), "r"(done.address)
               : "memory");
}

/// Copies the map's box from `corner` and `channel` on, with zeros for whatever lies outside the tensor.
TERCEL_INLINE void copy_box(uint32_t to, const CUtensorMap& map, const Pixel& corner, int channel, Barrier done) {
  asm volatile(
      "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2,%3,%4,%5}], [%6];" ::
          "r"(to),
      "l"(&map), "r"(channel), "r"(corner.x), "r"(corner.y), "r"(corner.image), "r"(done.address)
      : "memory");
}

TERCEL_INLINE void prefetch(const CUtensorMap& map) { asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory"); }

TERCEL_INLINE void prefetch_to_l2(const void* from, uint32_t bytes) {
  asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(from), "r"(bytes) : "memory");
}

/// Waits for the cluster's threads that have not exited. It orders no memory.
TERCEL_INLINE void meet_cluster() {
  asm volatile("barrier.cluster.arrive.relaxed;\n barrier.cluster.wait;" ::: "memory");
}

/// The same place in the shared memory of another block of the cluster.
TERCEL_INLINE uint32_t in_block(uint32_t address, int rank) {
  asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(rank));
  return address;
}

TERCEL_INLINE void send(uint32_t to, const float (&values)[4], Barrier done) {
  asm volatile("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.f32 [%0], {%1,%2,%3,%4}, [%5];" ::"r"(to),
               "f"(values[0]), "f"(values[1]), "f"(values[2]), "f"(values[3]), "r"(done.address)
               : "memory");
}

/// A descriptor's lower word, to which offsets in 16 bytes may be added. It leaves out the block's rank in its cluster,
/// which addresses carry, and has the leading stride of 1 that swizzled matrices assume.
TERCEL_INLINE uint32_t matrix_start(uint32_t address) { return 1U << 16 | (address & 0x3FFFF) >> 4; }

/// Describes to wgmma a swizzled matrix whose rows of `RowBytes` follow one another. The swizzle is a function of the
/// address alone, so the matrix may start at any row of what the copy engine wrote.
template <int RowBytes>
TERCEL_INLINE uint64_t describe_matrix(uint32_t start) {
  constexpr uint64_t kSwizzleMode = RowBytes == 128 ? 1 : RowBytes == 64 ? 2 : 3;
  constexpr uint64_t kEightRows = 8 * RowBytes / 16;
  return kSwizzleMode << 62 | kEightRows << 32 | start;
}

TERCEL_INLINE void begin_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
TERCEL_INLINE void commit_products() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

template <int Pending>
TERCEL_INLINE void await_products() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Pending) : "memory");
}

/// Stops the compiler from moving uses of the sums across this point.
template <int Count>
TERCEL_INLINE void pin(Fragment (&fragments)[Count]) {
#pragma unroll
  for (int i = 0; i < 16 * Count; ++i) asm volatile("" : "+f"(fragments[i / 16].sums[i / 4 % 4][i % 4])::"memory");
}

template <int Count>
TERCEL_INLINE void pin(IntegerFragment (&fragments)[Count]) {
#pragma unroll
  for (int i = 0; i < 16 * Count; ++i) asm volatile("" : "+r"(fragments[i / 16].sums[i / 4 % 4][i % 4])::"memory");
}

#define TERCEL_FOUR(kind, s) kind(s[0]), kind(s[1]), kind(s[2]), kind(s[3])
#define TERCEL_SUMS(kind, i)                                                                         \
  TERCEL_FOUR(kind, f[i].sums[0]), TERCEL_FOUR(kind, f[i].sums[1]), TERCEL_FOUR(kind, f[i].sums[2]), \
      TERCEL_FOUR(kind, f[i].sums[3])
#define TERCEL_32 "%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15,%16,%17"
#define TERCEL_64 TERCEL_32 ",%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31,%32,%33"
#define TERCEL_96 TERCEL_64 ",%34,%35,%36,%37,%38,%39,%40,%41,%42,%43,%44,%45,%46,%47,%48,%49"
#define TERCEL_128 TERCEL_96 ",%50,%51,%52,%53,%54,%55,%56,%57,%58,%59,%60,%61,%62,%63,%64,%65"
#define TERCEL_WGMMA(n, types, flags, ...)                                                          \
  asm volatile("wgmma.mma_async.sync.aligned.m64n" #n types " {" TERCEL_##n "}, %0, %1, " flags ";" \
               : "+l"(a), "+l"(b), __VA_ARGS__)
#define TERCEL_BY_COUNT(kind, types, flags)                                                             \
  if constexpr (Count == 1) TERCEL_WGMMA(32, types, flags, TERCEL_SUMS(kind, 0));                       \
  if constexpr (Count == 2) TERCEL_WGMMA(64, types, flags, TERCEL_SUMS(kind, 0), TERCEL_SUMS(kind, 1)); \
  if constexpr (Count == 3)                                                                             \
    TERCEL_WGMMA(96, types, flags, TERCEL_SUMS(kind, 0), TERCEL_SUMS(kind, 1), TERCEL_SUMS(kind, 2));   \
  if constexpr (Count == 4)                                                                             \
  TERCEL_WGMMA(128, types, flags, TERCEL_SUMS(kind, 0), TERCEL_SUMS(kind, 1), TERCEL_SUMS(kind, 2),     \
               TERCEL_SUMS(kind, 3))

/// Starts f[64 x 32 Count] += a b, over 32 bytes of terms. Each of the four warps holds 16 of the rows.
template <int Count>
TERCEL_INLINE void wgmma(Fragment (&f)[Count], uint64_t a, uint64_t b) {
  TERCEL_BY_COUNT("+f", "k16.f32.f16.f16", "1, 1, 1, 0, 0");
}

template <int Count>
TERCEL_INLINE void wgmma(IntegerFragment (&f)[Count], uint64_t a, uint64_t b) {
  TERCEL_BY_COUNT("+r", "k32.s32.u8.s8", "1");
}

#undef TERCEL_BY_COUNT
#undef TERCEL_FOUR
#undef TERCEL_SUMS
#undef TERCEL_32
#undef TERCEL_64
#undef TERCEL_96
#undef TERCEL_128
#undef TERCEL_WGMMA

}  // namespace tercel::cuda
