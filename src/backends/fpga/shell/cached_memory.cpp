#include "backends/fpga/shell/cached_memory.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/fail.hpp"
#include "base/host_device.hpp"

namespace tercel::fpga {
namespace {

constexpr size_t kLineBytes = 64;
constexpr std::byte kStale{1};

/// The lines that a range touches.
Range lines_of(Range range) {
  const size_t first = range.offset / kLineBytes;
  return {first, range.bytes == 0 ? 0 : ceil_div(range.offset + range.bytes, kLineBytes) - first};
}

/// Pages that are never touched take no memory.
std::byte* zeroed(size_t bytes) {
  void* memory = std::calloc(bytes, 1);
  require(memory != nullptr, "no memory for the FPGA's buffer of {} bytes", bytes);
  return static_cast<std::byte*>(memory);
}

}  // namespace

CachedMemory::CachedMemory(size_t bytes)
    : size_(bytes), ddr_(zeroed(bytes)), cache_(zeroed(bytes)), stale_(zeroed(bytes / kLineBytes)) {}

void CachedMemory::flush(Range range) {
  expect_current(range);
  const auto [first, count] = lines_of(range);
  std::memcpy(ddr_.get() + first * kLineBytes, cache_.get() + first * kLineBytes, count * kLineBytes);
}

void CachedMemory::invalidate(Range range) {
  const auto [first, count] = lines_of(range);
  std::memcpy(cache_.get() + first * kLineBytes, ddr_.get() + first * kLineBytes, count * kLineBytes);
  std::fill_n(stale_.get() + first, count, std::byte{});
}

void CachedMemory::expect_current(Range range) const {
  const auto [first, count] = lines_of(range);
  const std::span lines(stale_.get() + first, count);
  if (const auto found = std::ranges::find(lines, kStale); found != lines.end()) {
    fail("the processor used byte {} of the FPGA's buffer without invalidating its cache after the core wrote there",
         (first + (found - lines.begin())) * kLineBytes);
  }
}

std::byte* CachedMemory::reach(uint64_t address, size_t bytes, bool writes) {
  if (address < kBusAddress || address + bytes > kBusAddress + uint64_t{size_}) return nullptr;
  const auto offset = static_cast<size_t>(address - kBusAddress);
  const auto [first, count] = lines_of({offset, bytes});
  for (size_t line = first; line < first + count; ++line) {
    if (stale_[line] == kStale) continue;
    const size_t start = line * kLineBytes;
    if (!unflushed_ && std::memcmp(&cache_[start], &ddr_[start], kLineBytes) != 0) unflushed_ = start;
    if (writes) stale_[line] = kStale;
  }
  return &ddr_[offset];
}

void CachedMemory::check_flushes() {
  if (const std::optional<size_t> offset = std::exchange(unflushed_, std::nullopt)) {
    fail("the core used byte {} of the FPGA's buffer, which the processor had written but not flushed", *offset);
  }
}

}  // namespace tercel::fpga
