#include "backends/fpga/shell/driver.hpp"

#include <algorithm>
#include <vector>

#include "base/fail.hpp"
#include "base/host_device.hpp"
#include "model/settings.hpp"

namespace tercel::fpga {
namespace {

/// A run is given this many times its expected length, and enough on top for the bursts under way to end.
constexpr uint64_t kPatience = 8;
constexpr uint64_t kSettlingCycles = 200'000;

std::string describe_core(uint32_t word) {
  const auto letter = [](uint32_t code) { return code >= ' ' && code <= '~' ? static_cast<char>(code) : '?'; };
  return fmt::format("{}{} version {}", letter(word >> 24U), letter(word >> 16U & 0xFFU), word & 0xFFFFU);
}

const Design& identify(Board& board, std::span<const Design> designs) {
  constexpr std::string_view kRemedy = "load a bitstream built from this Tercel's rtl folder";
  require(board.read(Register::Magic) == kMagic, "the FPGA does not hold Tercel's shell; {}", kRemedy);
  const uint32_t version = board.read(Register::Version);
  require(version == kShellVersion, "the bitstream's shell is version {}, not {}; {}", version, kShellVersion, kRemedy);
  Identity identity{};
  for (uint32_t i = 0; i < identity.size(); ++i) identity[i] = board.read(identity_word(i));
  const uint32_t wanted = designs.front().identity[0];
  require(identity[0] == wanted, "the bitstream's core is {}, not {}; {}", describe_core(identity[0]),
          describe_core(wanted), kRemedy);
  const uint32_t bus = board.read(Register::Bus);
  const auto found = std::ranges::find_if(
      designs, [&](const Design& design) { return design.identity == identity && design.bus.word() == bus; });
  require(found != designs.end(), "the bitstream's parameters are not those of the design asked for; {}", kRemedy);
  return *found;
}

std::string_view describe_fault(uint32_t bits) {
  if ((bits & status::kReadError) != 0) return "a bus error on a read";
  if ((bits & status::kWriteError) != 0) return "a bus error on a write";
  if ((bits & status::kOutsideWindow) != 0) return "a transfer outside its buffer, which it refused";
  return (bits & status::kBadDescriptor) != 0 ? "a bad descriptor" : "";
}

/// There is one real board, however many engines use it.
std::shared_ptr<Driver> share_real_board(std::span<const Design> designs, const BoardOptions& options) {
  static std::mutex mutex;
  static std::weak_ptr<Driver> opened;
  const std::scoped_lock lock(mutex);
  std::shared_ptr<Driver> driver = opened.lock();
  if (!driver) opened = driver = std::make_shared<Driver>(open_linux_board(options.root), designs);
  require(std::ranges::count(designs, driver->design().name, &Design::name) > 0, "the FPGA holds the design {}",
          driver->design().name);
  return driver;
}

}  // namespace

Block::Block(std::shared_ptr<Driver> driver, size_t bytes)
    : driver_(std::move(driver)), pages_{0, round_up(std::max<size_t>(bytes, 1), size_t{kPageBytes})} {
  const std::scoped_lock lock(driver_->mutex_);
  SharedMemory& memory = driver_->board_->memory();
  size_t in_use = 0;
  for (const auto& [offset, size] : driver_->taken_) {
    in_use += size;
    if (offset < pages_.offset + pages_.bytes) pages_.offset = offset + size;
  }
  const auto mebibytes = [](size_t count) { return static_cast<double>(count) / (1U << 20U); };
  require(pages_.offset + pages_.bytes <= memory.bytes().size(),
          "the FPGA's buffer is too small: it has {:.1f} MiB, of which {:.1f} are in use, and {:.1f} more are needed; "
          "enlarge it in the overlay or, without a board, with --set fpga.buffer-mib=N",
          mebibytes(memory.bytes().size()), mebibytes(in_use), mebibytes(pages_.bytes));
  memory.invalidate(pages_);
  std::ranges::fill(memory.bytes().subspan(pages_.offset, pages_.bytes), std::byte{});
  memory.flush(pages_);
  driver_->taken_[pages_.offset] = pages_.bytes;
}

Block::~Block() {
  const std::scoped_lock lock(driver_->mutex_);
  driver_->taken_.erase(pages_.offset);
}

Range Block::in_buffer(Range range) const {
  if (range.offset + range.bytes > pages_.bytes) fail("internal error: a range leaves its block of the FPGA's buffer");
  return {pages_.offset + range.offset, range.bytes};
}

std::byte* Block::data(Range range) const {
  SharedMemory& memory = driver_->board_->memory();
  memory.expect_current(in_buffer(range));
  return memory.bytes().data() + in_buffer(range).offset;
}

void Block::flush(Range range) const { driver_->board_->memory().flush(in_buffer(range)); }

void Block::invalidate(Range range) const { driver_->board_->memory().invalidate(in_buffer(range)); }

void Block::write(size_t offset, std::span<const std::byte> bytes) const {
  std::ranges::copy(bytes, data({offset, bytes.size()}));
  flush({offset, bytes.size()});
}

std::shared_ptr<Driver> Driver::open(std::string_view device, std::span<const Design> designs,
                                     const BoardOptions& options) {
  if (!options.design.empty()) {
    std::vector<std::string_view> names;
    for (const Design& design : designs) names.push_back(design.name);
    designs = designs.subspan(choose("fpga.design", options.design, names), 1);
  }
  require(device == "fpga-sim" || options.mishap == Mishap::None, "fpga.mishap goes with the device fpga-sim");
  if (device == "fpga") return share_real_board(designs, options);
  const auto make = device == "fpga-sim" ? make_simulator : make_twin_board;
  return std::make_shared<Driver>(make(designs.front(), options), designs.first(1));
}

Driver::Driver(std::unique_ptr<Board> board, std::span<const Design> designs)
    : board_(std::move(board)), design_(identify(*board_, designs)) {
  stop();  // A process that was killed may have left it running.
}

void Driver::stop() {
  if ((board_->read(Register::Status) & status::kBusy) == 0) return;
  board_->write(Register::Control, control::kStop);
  board_->wait(kSettlingCycles);
  if ((board_->read(Register::Status) & status::kBusy) != 0) {
    fail("the FPGA's bus does not answer, so its core cannot be reset; load the bitstream again");
  }
  board_->write(Register::Control, control::kAcknowledge);
}

uint64_t Driver::run(const Block& program, const Block& data, uint32_t entry, uint64_t expected_cycles) {
  const std::scoped_lock lock(mutex_);
  stop();
  const auto open_window = [&](Register base, Register bytes, const Block& block) {
    board_->write(base, board_->memory().bus_address() + static_cast<uint32_t>(block.pages_.offset));
    board_->write(bytes, static_cast<uint32_t>(block.pages_.bytes));
  };
  open_window(Register::ProgramBase, Register::ProgramBytes, program);
  open_window(Register::DataBase, Register::DataBytes, data);
  board_->write(Register::Entry, entry);
  board_->write(Register::Control, control::kStart);
  board_->wait(kPatience * expected_cycles + kSettlingCycles);

  const uint32_t bits = board_->read(Register::Status);
  const uint32_t cycles = board_->read(Register::Cycles);
  if ((bits & status::kFinished) == 0) {
    stop();
    fail("the FPGA's core hung at the descriptor at {:#x}: it took over {} cycles where {} were expected; it was reset",
         board_->read(Register::Position), cycles, expected_cycles);
  }
  board_->write(Register::Control, control::kAcknowledge);
  if (const std::string_view fault = describe_fault(bits); !fault.empty()) {
    fail("the FPGA's core met {}, near the descriptor at {:#x}; it was reset", fault, board_->read(Register::Position));
  }
  return cycles;
}

}  // namespace tercel::fpga
