#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <functional>
#include <numeric>

/// What the inference core reads from memory. rtl/inference/inference_types.sv is the other side; a change to either
/// needs a new version.
namespace tercel::fpga {

inline constexpr uint32_t kInferenceCore = uint32_t{'I'} << 24U | uint32_t{'8'} << 16U | 1U;

enum class Kind : uint8_t { Load = 1, Store, Compute, End };

/// A computation and the end always wait for the computation before them.
struct Header {
  Kind kind{};
  bool waits : 1 = false;     ///< So does this transfer.
  bool maximum : 1 = false;   ///< Of the taps, in place of their sum.
  bool residual : 1 = false;  ///< It has been loaded where the results will go.
  bool floats : 1 = false;    ///< The results are float32.
  uint8_t bank : 1 = 0;
  uint8_t reserved : 3 = 0;
};

/// On chip. A store reads a bank or the clock, which counts the run's cycles.
enum class Memory : uint16_t { Inputs, Weights, Filters, Table, Bank0, Bank1, Clock };

/// Moves `rows` rows of `pieces` pieces of `bytes` bytes. On chip, addresses count beats, each piece starts
/// `local_step` after the last, and a load leaves anything in the rest of a piece's last beat.
struct Transfer {
  Header header;
  Memory memory{};
  uint16_t local_address = 0;
  uint16_t local_step = 0;
  uint16_t pieces = 1;
  uint16_t rows = 1;
  uint32_t address = 0;
  uint32_t bytes = 0;
  uint32_t piece_step = 0;
  uint32_t row_step = 0;
};
inline constexpr uint32_t kMostPieceBytes = 1U << 19U;

/// Slides a window over a tile in the input memory. Addresses count words of `side` bytes, and wrap round.
///
/// The weights are [block of filters][tap row][tap][word of the pixel][channel][filter], with one tap for a maximum.
struct Compute {
  struct Axis {
    uint16_t taps = 0;
    uint16_t origin = 0;  ///< Where the first window starts: negative in the padding.
    uint16_t size = 0;
    uint16_t stride = 0;
    uint16_t dilation = 0;
    uint16_t pixel_step = 0;  ///< The stride and the dilation, as addresses.
    uint16_t tap_step = 0;
  };

  Header header;
  uint16_t inputs = 0;   ///< The address that the first window's first tap has, or would have.
  uint16_t padding = 0;  ///< That of a pixel which stands for all outside the tile.
  uint16_t weights = 0;
  uint16_t filters = 0;       ///< Of their records, counting `lanes` at a time.
  uint16_t words = 0;         ///< Of a pixel.
  uint16_t columns = 0;       ///< Of the results.
  uint16_t runs = 0;          ///< Of `side` result pixels. The last may go beyond the tile.
  uint16_t units = 0;         ///< The length of a result pixel, counting `lanes` bytes at a time,
  uint16_t result_pitch = 0;  ///< and the distance to the next.
  Axis x;
  Axis y;
};

/// A Transfer, a Compute or a Header. The last word makes the exclusive or of them all kDescriptorCheck.
using Descriptor = std::array<uint16_t, 32>;
inline constexpr uint16_t kDescriptorCheck = 0x7E5C;

inline uint16_t check_of(const Descriptor& words) {
  return static_cast<uint16_t>(std::reduce(words.begin(), words.end(), 0, std::bit_xor()));
}

template <typename Fields>
Descriptor sealed(const Fields& fields) {
  Descriptor words{};
  std::memcpy(words.data(), &fields, sizeof fields);
  words.back() = check_of(words) ^ kDescriptorCheck;
  return words;
}

template <typename Fields>
Fields fields_of(const Descriptor& words) {
  Fields fields;
  std::memcpy(static_cast<void*>(&fields), words.data(), sizeof fields);
  return fields;
}

/// How one filter's sums become results; rtl/inference/lane.sv has the formulas. A factor is mantissa / 2^shift.
struct FilterRecord {
  int32_t offset = 0;
  uint16_t sum_mantissa = 0;  ///< The low bits of 17, in two's complement.
  uint16_t output_mantissa = 0;
  uint32_t sum_shift : 5 = 0;
  uint32_t output_shift : 5 = 0;
  int32_t residual_scale : 18 = 0;
  uint32_t sum_sign : 1 = 0;
  uint32_t reserved : 3 = 0;
  uint8_t residual_zero = 0;
  uint8_t zero = 0;  ///< For floats, the exponent field of a value of 1.
  uint8_t low = 0;
  uint8_t high = 255;
};

/// A piece of the activation. Each has a beat to itself, and they are numbered in two's complement.
struct TableSegment {
  int32_t slope = 0;
  int32_t intercept = 0;
};

inline constexpr int kSegments = 512;
/// The bits after the point, of an activation's argument and result, of a slope, and of a level before it is rounded.
inline constexpr int kArgumentFraction = 15;
inline constexpr int kSlopeFraction = 16;
inline constexpr int kLevelFraction = 12;
/// A segment spans 2^kSegmentShift arguments.
inline constexpr int kSegmentShift = 11;
/// Of what a scaler multiplies, with its sign. A product therefore saturates at 2^25 or beyond.
inline constexpr int kScalerBits = 27;

static_assert(sizeof(Header) == 2 && sizeof(Transfer) == 28 && sizeof(Compute) == 48 && sizeof(FilterRecord) == 16);

}  // namespace tercel::fpga
