#pragma once

#include <atomic>
#include <filesystem>
#include <stop_token>
#include <string_view>

namespace tercel::perception {

/// A file, pipe or device that can be read while it grows. A file holds only whole lines, even on a full disk.
class LineFile {
 public:
  /// Standard output if `path` is empty. Nothing is opened or emptied before the first write.
  explicit LineFile(std::filesystem::path path);
  LineFile(const LineFile&) = delete;
  LineFile& operator=(const LineFile&) = delete;
  ~LineFile();

  /// Waits for a slow reader, or for a named pipe's next one, until `stop`. Throws if it fails, and may be tried again.
  void write(std::string_view lines, const std::stop_token& stop);

  [[nodiscard]] bool has_reader() const { return has_reader_; }
  /// Whether it is standard output, and that has been closed. May be asked from any thread.
  [[nodiscard]] bool is_gone() const { return gone_; }

 private:
  bool open(const std::stop_token& stop);
  [[noreturn]] void give_up(int error, size_t written);

  std::filesystem::path path_;
  bool has_reader_ = false;
  int descriptor_ = -1;
  std::atomic<bool> gone_ = false;
};

/// Throws unless a file could be made or replaced there.
void check_writable(const std::filesystem::path& path);

}  // namespace tercel::perception
