#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "backends/fpga/shell/registers.hpp"

namespace tercel::fpga {

/// Bytes of the shared memory.
struct Range {
  size_t offset = 0;
  size_t bytes = 0;
};

/// The memory that the processor reaches through its caches, and the core around them.
class SharedMemory {
 public:
  virtual ~SharedMemory() = default;

  [[nodiscard]] virtual std::span<std::byte> bytes() = 0;
  [[nodiscard]] virtual uint32_t bus_address() const = 0;
  /// Before the core reads what the processor wrote.
  virtual void flush(Range range) = 0;
  /// Before the processor touches what the core wrote.
  virtual void invalidate(Range range) = 0;
  /// Throws if it can tell that an invalidation is missing.
  virtual void expect_current(Range /*range*/) const {}
};

/// What the driver needs of a device.
class Board {
 public:
  virtual ~Board() = default;

  [[nodiscard]] virtual uint32_t read(Register which) = 0;
  virtual void write(Register which, uint32_t value) = 0;
  /// Returns at the interrupt, or after that many cycles at least.
  virtual void wait(uint64_t cycles) = 0;
  [[nodiscard]] virtual SharedMemory& memory() = 0;
};

class Rtl;
class Windows;

/// Does in C++ what a core does in a run that starts at `entry`.
using Twin = std::function<void(Windows& windows, uint32_t entry)>;

/// A core in one configuration: a bitstream, or a list in rtl/designs.
struct Design {
  std::string_view name;
  Bus bus;
  Identity identity{};
  double clock_mhz = 0;  ///< Assumed, as the board's script asks for it.
  std::unique_ptr<Rtl> (*make_rtl)() = nullptr;
  std::function<Twin()> make_twin;
};

/// What the simulator can do wrong on purpose, once.
enum class Mishap : uint8_t { None, ReadError, WriteError, BadDescriptor, Hang };

struct BoardOptions {
  std::string design;                        ///< By default the first, or whichever a real board holds.
  size_t buffer_bytes = size_t{256} << 20U;  ///< A real board has its own.
  double ddr_gb_per_s = 2.5;                 ///< Shared by reads and writes.
  int ddr_latency = 40;                      ///< In cycles.
  unsigned stall_seed = 0;                   ///< If not 0, every channel is held up at random.
  Mishap mishap = Mishap::None;
  std::filesystem::path root = "/";  ///< Where a real board's dev and sys are.

  [[nodiscard]] double bytes_per_cycle(const Design& core) const { return ddr_gb_per_s * 1e3 / core.clock_mhz; }

  /// From the settings whose keys start with "fpga.". Those in `others` are the caller's; any further one is an error.
  static BoardOptions from(const std::map<std::string, std::string>& settings,
                           std::span<const std::string_view> others = {});
};

/// A real one, through Linux's UIO and u-dma-buf.
std::unique_ptr<Board> open_linux_board(const std::filesystem::path& root);
/// The RTL on a model of the memory system.
std::unique_ptr<Board> make_simulator(const Design& design, const BoardOptions& options);
/// The twin behind the shell's registers. It counts no cycles.
std::unique_ptr<Board> make_twin_board(const Design& design, const BoardOptions& options);

}  // namespace tercel::fpga
