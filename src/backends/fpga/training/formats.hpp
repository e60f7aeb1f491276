#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "graph/rounding.hpp"

/// What the host and the training core exchange; rtl/training/training_types.sv is the other side.
namespace tercel::fpga::training {

inline constexpr uint32_t kCore = 0x4654'0001;  // "FT", version 1.
inline constexpr uint32_t kPorts = 4;
/// A word is a beat from each port, and a number for each lane.
inline constexpr uint32_t kWordBytes = 32;
/// What the core's vector memory holds.
inline constexpr uint32_t kVectorNumbers = 16384;

/// A pass over one layer's weights, which are `rows` rows of `output_words`, and then the bias.
struct Descriptor {
  enum class Kind : uint16_t { Forward = 1, Backward, End };
  static constexpr uint16_t kRectifies = 1;  ///< Negative inputs count as zeros.
  static constexpr uint16_t kBiased = 2;
  static constexpr uint16_t kPropagates = 4;  ///< Backward, the inputs' errors are wanted.

  Kind kind = Kind::End;
  uint16_t flags = 0;
  uint32_t weights = 0;
  uint16_t rows = 0;
  uint16_t input_words = 0;
  uint16_t output_words = 0;
  // The first words of vectors in the core's memory.
  uint16_t inputs = 0;
  uint16_t outputs = 0;  ///< Forward, the sums. Backward, their errors: the loss's gradient times minus the rate.
  uint16_t errors = 0;   ///< The inputs'.
  std::array<uint16_t, 5> spare{};
  uint16_t check = 0;

  /// Zero once it has been folded into `check`.
  [[nodiscard]] uint16_t residue() const {
    uint16_t residue = 0x7E57;
    for (const uint16_t field : std::bit_cast<std::array<uint16_t, kWordBytes / 2>>(*this)) residue ^= field;
    return residue;
  }
};

/// How the numbers of a format lie in the DDR: each in the low bits of a slot of two or four bytes.
class Coding {
 public:
  explicit Coding(const FloatFormat& format)
      : sign_bit_(format.exponent_bits + format.fraction_bits),
        dropped_bits_(23 - format.fraction_bits),
        infinity_(((1 << format.exponent_bits) - 1) << format.fraction_bits),
        rebias_((128 - (1 << (format.exponent_bits - 1))) << 23) {}

  [[nodiscard]] uint32_t slot_bytes() const { return sign_bit_ < 16 ? 2 : 4; }
  [[nodiscard]] uint32_t lanes() const { return kWordBytes / slot_bytes(); }

  /// For a number of the format that is not subnormal.
  [[nodiscard]] uint32_t encode(float number) const {
    const auto bits = std::bit_cast<uint32_t>(number);
    const auto size = static_cast<int32_t>(bits & 0x7FFF'FFFFU);
    const int32_t code = (size - (size == 0 ? 0 : rebias_)) >> dropped_bits_;
    return (bits >> 31U << sign_bit_) | (size >= kInfinity ? (code & fraction_mask()) | infinity_ : code);
  }

  [[nodiscard]] float decode(uint32_t code) const {
    const auto size = static_cast<int32_t>(code & ((1U << sign_bit_) - 1));
    const int32_t shifted = size << dropped_bits_;
    const int32_t bits = size >= infinity_ ? shifted | kInfinity : shifted + (size == 0 ? 0 : rebias_);
    return std::bit_cast<float>((code >> sign_bit_ << 31U) | bits);
  }

 private:
  static constexpr int32_t kInfinity = 0x7F80'0000;

  [[nodiscard]] int32_t fraction_mask() const { return 0x7F'FFFF >> dropped_bits_; }

  int32_t sign_bit_;
  int32_t dropped_bits_;
  int32_t infinity_;
  int32_t rebias_;
};

}  // namespace tercel::fpga::training
