#pragma once

#include <mutex>

#include "backends/fpga/shell/board.hpp"

namespace tercel::fpga {

class Driver;

/// Whole pages of the shared memory, zeroed at first. Its ranges count from its start.
class Block {
 public:
  /// Throws, with both sizes, if the buffer has no room.
  Block(std::shared_ptr<Driver> driver, size_t bytes);
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;
  ~Block();

  /// For the processor. What the core has written there must have been invalidated since.
  [[nodiscard]] std::byte* data(Range range) const;
  void flush(Range range) const;
  void invalidate(Range range) const;
  /// Copies and flushes.
  void write(size_t offset, std::span<const std::byte> bytes) const;

 private:
  friend class Driver;

  [[nodiscard]] Range in_buffer(Range range) const;

  std::shared_ptr<Driver> driver_;
  Range pages_;
};

/// Runs a core, on whichever board. Threads may share it, and take turns.
class Driver {
 public:
  /// `device` is "fpga", "fpga-sim" or "fpga-model". Throws if it is absent.
  static std::shared_ptr<Driver> open(std::string_view device, std::span<const Design> designs,
                                      const BoardOptions& options = {});
  static bool has_device(std::string_view name) { return name == "fpga" || name == "fpga-sim" || name == "fpga-model"; }

  /// Throws unless the board holds one of the designs.
  Driver(std::unique_ptr<Board> board, std::span<const Design> designs);

  [[nodiscard]] const Design& design() const { return design_; }

  /// One start and one interrupt. The core can read `program`, and read and write `data`. Returns the cycles taken.
  /// A fault is thrown, and so is a run many times longer than expected; the core is then ready for the next.
  uint64_t run(const Block& program, const Block& data, uint32_t entry, uint64_t expected_cycles);

 private:
  friend class Block;

  void stop();

  std::mutex mutex_;
  std::unique_ptr<Board> board_;
  Design design_;
  std::map<size_t, size_t> taken_;  ///< The blocks' sizes by their offsets.
};

}  // namespace tercel::fpga
