#pragma once

#include <cstdlib>
#include <optional>

#include "backends/fpga/shell/board.hpp"

namespace tercel::fpga {

/// DDR behind a processor's cache that never writes back or drops a line by itself, so that every missing flush or
/// invalidation shows, where on a board it would spoil a frame now and then.
class CachedMemory final : public SharedMemory {
 public:
  explicit CachedMemory(size_t bytes);

  [[nodiscard]] std::span<std::byte> bytes() override { return {cache_.get(), size_}; }
  [[nodiscard]] uint32_t bus_address() const override { return kBusAddress; }
  void flush(Range range) override;
  void invalidate(Range range) override;
  void expect_current(Range range) const override;

  /// The DDR at a bus address, for the core to read or write. Null outside the buffer.
  [[nodiscard]] std::byte* reach(uint64_t address, size_t bytes, bool writes);
  /// Throws if the core has met a line that was not flushed, since the last call.
  void check_flushes();

 private:
  static constexpr uint32_t kBusAddress = 0x3000'0000;

  struct Free {
    void operator()(std::byte* bytes) const { std::free(bytes); }
  };
  using Bytes = std::unique_ptr<std::byte[], Free>;

  size_t size_;
  Bytes ddr_;
  Bytes cache_;
  Bytes stale_;  ///< For each line, whether the core has written it since it was invalidated.
  std::optional<size_t> unflushed_;
};

}  // namespace tercel::fpga
