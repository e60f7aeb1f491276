#pragma once

#include "backends/fpga/shell/cached_memory.hpp"

namespace tercel::fpga {

/// What a twin throws to end its run with these bits of Register::Status.
struct Fault {
  uint32_t status = 0;
};

/// The memory as a core addresses it. Whatever the shell would refuse throws a Fault.
class Windows {
 public:
  Windows(CachedMemory& memory, Range program, Range data) : memory_(memory), program_(program), data_(data) {}

  [[nodiscard]] const std::byte* read(uint32_t address, size_t bytes) { return reach(address, bytes, false); }
  [[nodiscard]] std::byte* write(uint32_t address, size_t bytes) { return reach(address, bytes, true); }

  uint32_t position = 0;  ///< For Register::Position.

 private:
  std::byte* reach(uint32_t address, size_t bytes, bool writes);

  CachedMemory& memory_;
  Range program_;
  Range data_;
};

}  // namespace tercel::fpga
