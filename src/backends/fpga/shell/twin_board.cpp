#include "backends/fpga/shell/twin_board.hpp"

namespace tercel::fpga {
namespace {

class TwinBoard final : public Board {
 public:
  TwinBoard(const Design& design, size_t buffer_bytes) : memory_(buffer_bytes), twin_(design.make_twin()) {
    at(Register::Magic) = kMagic;
    at(Register::Version) = kShellVersion;
    at(Register::Bus) = design.bus.word();
    for (uint32_t i = 0; i < design.identity.size(); ++i) at(identity_word(i)) = design.identity[i];
  }

  uint32_t read(Register which) override { return at(which); }

  void write(Register which, uint32_t value) override {
    at(which) = value;
    if (which != Register::Control) return;
    if ((value & control::kAcknowledge) != 0) at(Register::Status) &= ~status::kFinished;
    if ((value & control::kStart) != 0) run();
  }

  void wait(uint64_t /*cycles*/) override { memory_.check_flushes(); }
  SharedMemory& memory() override { return memory_; }

 private:
  uint32_t& at(Register which) { return registers_[static_cast<size_t>(which) / 4]; }

  void run() {
    Windows windows(memory_, {at(Register::ProgramBase), at(Register::ProgramBytes)},
                    {at(Register::DataBase), at(Register::DataBytes)});
    at(Register::Status) = status::kFinished;
    try {
      twin_(windows, at(Register::Entry));
    } catch (const Fault& fault) {
      at(Register::Status) |= fault.status;
    }
    at(Register::Position) = windows.position;
  }

  CachedMemory memory_;
  Twin twin_;
  std::array<uint32_t, 64> registers_{};
};

}  // namespace

std::byte* Windows::reach(uint32_t address, size_t bytes, bool writes) {
  const bool in_data = (address & kDataWindow) != 0;
  const Range window = in_data ? data_ : program_;
  const uint64_t offset = address & ~kDataWindow;
  if (offset + bytes > window.bytes || (writes && !in_data)) throw Fault{status::kOutsideWindow};
  std::byte* found = memory_.reach(window.offset + offset, bytes, writes);
  if (found == nullptr) throw Fault{writes ? status::kWriteError : status::kReadError};
  return found;
}

std::unique_ptr<Board> make_twin_board(const Design& design, const BoardOptions& options) {
  return std::make_unique<TwinBoard>(design, options.buffer_bytes);
}

}  // namespace tercel::fpga
