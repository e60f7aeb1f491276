#pragma once

#include <array>
#include <cstdint>

/// The shell as the host sees it; rtl/shell/registers.sv is the other side.
namespace tercel::fpga {

inline constexpr uint32_t kMagic = 0x5452434C;  // "TRCL"
inline constexpr uint32_t kShellVersion = 1;
inline constexpr uint32_t kPageBytes = 4096;
/// A core's addresses count from the start of the program's window or, with this bit, of the data's.
inline constexpr uint32_t kDataWindow = 0x8000'0000;

/// By their offsets in bytes.
enum class Register : uint8_t {
  Magic = 0x00,
  Version = 0x04,
  Bus = 0x08,
  Control = 0x0C,
  Status = 0x10,
  Cycles = 0x14,    ///< Of the last run.
  Position = 0x18,  ///< The descriptor that the core had reached.
  Entry = 0x1C,     ///< The one at which it starts.
  ProgramBase = 0x20,
  ProgramBytes = 0x24,
  DataBase = 0x28,
  DataBytes = 0x2C,
  Identity = 0x40,  ///< Eight words.
};

namespace control {
inline constexpr uint32_t kStart = 1;
inline constexpr uint32_t kStop = 2;         ///< Resets the core, and ends the run once the bus is at rest.
inline constexpr uint32_t kAcknowledge = 4;  ///< Lowers the interrupt.
}  // namespace control

namespace status {
inline constexpr uint32_t kBusy = 1;
inline constexpr uint32_t kFinished = 2;
inline constexpr uint32_t kReadError = 4;
inline constexpr uint32_t kWriteError = 8;
inline constexpr uint32_t kOutsideWindow = 16;
inline constexpr uint32_t kBadDescriptor = 32;
}  // namespace status

/// The AXI masters.
struct Bus {
  uint32_t ports = 0;
  uint32_t beat_bytes = 0;
  uint32_t burst_beats = 0;

  /// As Register::Bus holds it.
  [[nodiscard]] constexpr uint32_t word() const { return burst_beats << 16U | beat_bytes << 8U | ports; }
};

/// Word 0 is the core's kind, as two letters, above its version. The others are its own parameters.
using Identity = std::array<uint32_t, 8>;

constexpr Register identity_word(uint32_t index) {
  return static_cast<Register>(static_cast<uint32_t>(Register::Identity) + 4 * index);
}

}  // namespace tercel::fpga
