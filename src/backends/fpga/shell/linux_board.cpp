// The overlays in rtl/boards name both devices "tercel": generic-uio has the registers and the interrupt, and u-dma-buf
// the memory.

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <fstream>
#include <mutex>

#include "backends/fpga/shell/board.hpp"
#include "base/fail.hpp"

namespace tercel::fpga {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kName = "tercel";

class File {
 public:
  File(fs::path path, int flags) : path_(std::move(path)), descriptor_(::open(path_.c_str(), flags | O_CLOEXEC)) {
    check(descriptor_ >= 0, "open");
  }
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File() {
    if (!mapped_.empty()) ::munmap(mapped_.data(), mapped_.size());
    ::close(descriptor_);
  }

  [[nodiscard]] int descriptor() const { return descriptor_; }

  void check(bool succeeded, std::string_view action) const {
    if (!succeeded) fail("cannot {} {}: {}", action, path_.string(), std::generic_category().message(errno));
  }

  std::span<std::byte> map(size_t bytes) {
    void* start = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor_, 0);
    check(start != MAP_FAILED, "map");
    return mapped_ = {static_cast<std::byte*>(start), bytes};
  }

  /// Sets an attribute in sysfs.
  void set(size_t number) const {
    std::array<char, 24> text{};
    const auto length = fmt::format_to(text.data(), "{}\n", number) - text.data();
    check(::pwrite(descriptor_, text.data(), length, 0) == length, "write to");
  }

 private:
  fs::path path_;
  int descriptor_;
  std::span<std::byte> mapped_;
};

std::string attribute(const fs::path& path) {
  std::string word;
  std::ifstream(path) >> word;
  return word;
}

uint64_t number_in(const fs::path& path) { return std::strtoull(attribute(path).c_str(), nullptr, 0); }

class DmaBuffer final : public SharedMemory {
 public:
  /// Without O_SYNC the mapping is cached.
  DmaBuffer(const fs::path& device, const fs::path& attributes)
      : device_(device, O_RDWR),
        offset_(attributes / "sync_offset", O_WRONLY),
        size_(attributes / "sync_size", O_WRONLY),
        direction_(attributes / "sync_direction", O_WRONLY),
        for_cpu_(attributes / "sync_for_cpu", O_WRONLY),
        for_device_(attributes / "sync_for_device", O_WRONLY),
        address_(number_in(attributes / "phys_addr")) {
    const uint64_t bytes = number_in(attributes / "size");
    require(bytes < kDataWindow && address_ + bytes <= uint64_t{1} << 32U && address_ % kPageBytes == 0,
            "the FPGA's buffer has {} bytes at {:#x}, but must be smaller than 2 GiB and lie in the first 4", bytes,
            address_);
    bytes_ = device_.map(static_cast<size_t>(bytes));
  }

  std::span<std::byte> bytes() override { return bytes_; }
  [[nodiscard]] uint32_t bus_address() const override { return static_cast<uint32_t>(address_); }
  void flush(Range range) override { hand_over(range, kToDevice, for_device_); }
  void invalidate(Range range) override { hand_over(range, kFromDevice, for_cpu_); }

 private:
  static constexpr size_t kToDevice = 1;
  static constexpr size_t kFromDevice = 2;

  void hand_over(Range range, size_t direction, const File& trigger) {
    if (range.bytes == 0) return;
    const std::scoped_lock lock(mutex_);
    offset_.set(range.offset);
    size_.set(range.bytes);
    direction_.set(direction);
    trigger.set(1);
  }

  File device_;
  File offset_;
  File size_;
  File direction_;
  File for_cpu_;
  File for_device_;
  uint64_t address_;
  std::span<std::byte> bytes_;
  std::mutex mutex_;
};

class LinuxBoard final : public Board {
 public:
  LinuxBoard(const fs::path& uio, const fs::path& buffer, const fs::path& buffer_attributes)
      : uio_(uio, O_RDWR),
        registers_(reinterpret_cast<volatile uint32_t*>(uio_.map(kPageBytes).data())),
        buffer_(buffer, buffer_attributes) {
    require(::flock(uio_.descriptor(), LOCK_EX | LOCK_NB) == 0, "another process is using the FPGA");
  }

  uint32_t read(Register which) override { return registers_[static_cast<size_t>(which) / 4]; }
  void write(Register which, uint32_t value) override { registers_[static_cast<size_t>(which) / 4] = value; }

  void wait(uint64_t cycles) override {
    using Clock = std::chrono::steady_clock;
    // For a clock as slow as 50 MHz, and a processor that is busy with other things.
    constexpr uint64_t kCyclesPerMillisecond = 50'000;
    const auto deadline = Clock::now() + std::chrono::milliseconds(100 + cycles / kCyclesPerMillisecond);
    while ((read(Register::Status) & status::kFinished) == 0 && Clock::now() < deadline) {
      // The kernel masks the interrupt each time, and writing 1 unmasks it. It is a level, so none is lost.
      uint32_t word = 1;
      uio_.check(::write(uio_.descriptor(), &word, sizeof word) == sizeof word, "write to");
      pollfd interrupt{.fd = uio_.descriptor(), .events = POLLIN};
      const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now()).count();
      if (::poll(&interrupt, 1, static_cast<int>(std::max<int64_t>(left, 0))) > 0) {
        uio_.check(::read(uio_.descriptor(), &word, sizeof word) >= 0, "read");
      }
    }
  }

  SharedMemory& memory() override { return buffer_; }

 private:
  File uio_;
  volatile uint32_t* registers_;
  DmaBuffer buffer_;
};

}  // namespace

std::unique_ptr<Board> open_linux_board(const fs::path& root) {
  const fs::path buffer = root / "sys/class/u-dma-buf" / kName;
  std::error_code no_uio;
  for (const fs::directory_entry& uio : fs::directory_iterator(root / "sys/class/uio", no_uio)) {
    if (!attribute(uio.path() / "name").starts_with(kName)) continue;
    require(fs::exists(buffer), "the FPGA has no buffer: {} is missing; load the module u-dma-buf", buffer.string());
    return std::make_unique<LinuxBoard>(root / "dev" / uio.path().filename(), root / "dev" / kName, buffer);
  }
  fail(
      "the device fpga is absent: no UIO device is named {}; load the bitstream and its overlay, or choose fpga-sim "
      "or fpga-model",
      kName);
}

}  // namespace tercel::fpga
