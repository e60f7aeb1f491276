#pragma once

// The vocabulary of the kernels. Each kernel file is compiled once per instruction set, into namespace TERCEL_ISA.
// Whatever such a file defines outside that namespace must be inlined: the linker could give its copy to everyone.

#include <hwy/highway.h>

#include <cstddef>
#include <cstring>

static_assert(HWY_TARGET == TERCEL_HWY_TARGET, "the compiler flags do not select the intended Highway target");

#define TERCEL_UNROLL _Pragma("GCC unroll 32")

namespace tercel::cpu::TERCEL_ISA {

namespace hn = hwy::HWY_NAMESPACE;

using FloatTag = hn::ScalableTag<float>;
using IntTag = hn::RebindToSigned<FloatTag>;
using Floats = hn::Vec<FloatTag>;
using Ints = hn::Vec<IntTag>;

inline constexpr FloatTag kFloats;
inline constexpr IntTag kInts;
/// A byte for each lane of those.
inline constexpr hn::Rebind<uint8_t, IntTag> kLaneBytes;
inline constexpr int kLanes = static_cast<int>(hn::MaxLanes(kFloats));
inline constexpr int kRegisters = HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64 ? 32 : 16;
/// The vectors across a panel of weights.
inline constexpr int kPanelVectors = kRegisters / 8;
inline constexpr int kPanelColumns = kPanelVectors * kLanes;
inline constexpr float kInfinity = __builtin_inff();

HWY_INLINE Floats zeros() { return hn::Zero(kFloats); }
HWY_INLINE Floats splat(float value) { return hn::Set(kFloats, value); }
HWY_INLINE Floats load(const float* from) { return hn::LoadU(kFloats, from); }
HWY_INLINE void store(Floats values, float* to) { hn::StoreU(values, kFloats, to); }

/// Asks for a line in the second-level cache. The address need not be valid.
HWY_INLINE void prefetch(const void* address) { __builtin_prefetch(address, 0, 2); }

// A NaN in `values` comes through these two. x86 returns its second operand then; on Arm, Highway drops NaNs.
HWY_INLINE Floats at_least(Floats bound, Floats values) {
#if HWY_ARCH_ARM_A64
  return Floats(vmaxq_f32(bound.raw, values.raw));
#else
  return hn::Max(bound, values);
#endif
}
HWY_INLINE Floats at_most(Floats bound, Floats values) {
#if HWY_ARCH_ARM_A64
  return Floats(vminq_f32(bound.raw, values.raw));
#else
  return hn::Min(bound, values);
#endif
}
// A NaN in either operand comes through these.
HWY_INLINE Floats greatest(Floats a, Floats b) { return hn::IfThenElse(hn::IsNaN(a), a, at_least(a, b)); }
HWY_INLINE Floats least(Floats a, Floats b) { return hn::IfThenElse(hn::IsNaN(a), a, at_most(a, b)); }

HWY_INLINE Floats clamp(Floats values, Floats low, Floats high) { return at_most(high, at_least(low, values)); }

HWY_INLINE auto low_bytes(Ints values) {
  return hn::TruncateTo(kLaneBytes, hn::BitCast(hn::RebindToUnsigned<IntTag>(), values));
}

/// Access to a whole vector, with the interface of Part. In memory, a lane is a float or its integer's low byte.
struct Whole {
  [[nodiscard]] HWY_INLINE static Floats load(const float* from) { return TERCEL_ISA::load(from); }
  HWY_INLINE static void store(Floats values, float* to) { TERCEL_ISA::store(values, to); }
  [[nodiscard]] HWY_INLINE static Ints load(const uint8_t* from) {
    return hn::PromoteTo(kInts, hn::LoadU(kLaneBytes, from));
  }
  HWY_INLINE static void store(Ints values, uint8_t* to) { hn::StoreU(low_bytes(values), kLaneBytes, to); }
};

/// Access to the first lanes of a vector. The others read as zero, and their memory is never touched.
class Part {
 public:
  HWY_INLINE explicit Part(ptrdiff_t count) : count_(HWY_MIN(count, kLanes)) {}

#if HWY_TARGET == HWY_AVX3
  [[nodiscard]] HWY_INLINE Ints load(const uint8_t* from) const {
    return hn::PromoteTo(kInts, hn::MaskedLoad(hn::Mask128<uint8_t>{mask_.raw}, kLaneBytes, from));
  }
  HWY_INLINE void store(Ints values, uint8_t* to) const { _mm_mask_storeu_epi8(to, mask_.raw, low_bytes(values).raw); }
#else
  [[nodiscard]] HWY_INLINE Ints load(const uint8_t* from) const {
    if (count_ == kLanes) return Whole::load(from);
    uint8_t lanes[kLanes] = {};
    for (ptrdiff_t i = 0; i < count_; ++i) lanes[i] = from[i];
    return Whole::load(lanes);
  }
  HWY_INLINE void store(Ints values, uint8_t* to) const {
    uint8_t lanes[kLanes];
    Whole::store(values, lanes);
    for (ptrdiff_t i = 0; i < count_; ++i) to[i] = lanes[i];
  }
#endif

#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
  [[nodiscard]] HWY_INLINE Floats load(const float* from) const { return hn::MaskedLoad(mask_, kFloats, from); }
  HWY_INLINE void store(Floats values, float* to) const { hn::BlendedStore(values, mask_, kFloats, to); }
#else
  [[nodiscard]] HWY_INLINE Floats load(const float* from) const {
    static_assert(kLanes == 4);
    if (count_ >= kLanes) return Whole::load(from);
    const float lanes[kLanes] = {from[0], count_ > 1 ? from[1] : 0, count_ > 2 ? from[2] : 0, 0};
    return Whole::load(lanes);
  }
  HWY_INLINE void store(Floats values, float* to) const {
    if (count_ >= kLanes) return Whole::store(values, to);
    float lanes[kLanes];
    Whole::store(values, lanes);
    to[0] = lanes[0];
    if (count_ > 1) to[1] = lanes[1];
    if (count_ > 2) to[2] = lanes[2];
  }
#endif

 private:
  ptrdiff_t count_;
  hn::Mask<FloatTag> mask_ = hn::FirstN(kFloats, count_);
};

/// Transposes a square: each round moves one bit of the lane's index into the row's.
HWY_INLINE void transpose(Floats (&rows)[kLanes]) {
  TERCEL_UNROLL for (int round = 1; round < kLanes; round *= 2) {
    Floats next[kLanes];
    TERCEL_UNROLL for (int i = 0; i < kLanes / 2; ++i) {
      next[i] = hn::ConcatEven(kFloats, rows[2 * i + 1], rows[2 * i]);
      next[kLanes / 2 + i] = hn::ConcatOdd(kFloats, rows[2 * i + 1], rows[2 * i]);
    }
    TERCEL_UNROLL for (int i = 0; i < kLanes; ++i) rows[i] = next[i];
  }
}

/// Lane i of the result is the sum of the lanes of rows[i]: the rounds of a transposition, each halving the rows.
HWY_INLINE Floats sums_of(Floats (&rows)[kLanes]) {
  TERCEL_UNROLL for (int count = kLanes / 2; count > 0; count /= 2) {
    TERCEL_UNROLL for (int i = 0; i < count; ++i) {
      rows[i] =
          hn::ConcatEven(kFloats, rows[2 * i + 1], rows[2 * i]) + hn::ConcatOdd(kFloats, rows[2 * i + 1], rows[2 * i]);
    }
  }
  return rows[0];
}

/// Calls `body(index, access)` for each vector of `count` elements; the last access may be a Part.
template <typename Body>
HWY_INLINE void for_each_vector(ptrdiff_t count, const Body& body) {
  ptrdiff_t index = 0;
  for (; index + kLanes <= count; index += kLanes) body(index, Whole{});
  if (index < count) body(index, Part(count - index));
}

}  // namespace tercel::cpu::TERCEL_ISA
