#include "perception/line_file.hpp"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <thread>

#include "base/fail.hpp"

namespace tercel::perception {
namespace {

namespace fs = std::filesystem;

constexpr std::chrono::milliseconds kGlance(20);

std::string cause_of(int error) { return std::generic_category().message(error); }

}  // namespace

void check_writable(const fs::path& path) {
  require(!fs::is_directory(path), "cannot write {}: it is a folder", path.string());
  const fs::path place = fs::exists(path) ? path : fs::absolute(path).parent_path();
  if (::access(place.c_str(), W_OK) != 0) fail("cannot write {}: {}", path.string(), cause_of(errno));
}

LineFile::LineFile(fs::path path) : path_(std::move(path)), descriptor_(path_.empty() ? STDOUT_FILENO : -1) {
  if (!path_.empty()) check_writable(path_);
  std::error_code absent;
  has_reader_ = fs::is_other(path_.empty() ? "/dev/stdout" : path_, absent);
}

LineFile::~LineFile() {
  if (!path_.empty() && descriptor_ >= 0) ::close(descriptor_);
}

bool LineFile::open(const std::stop_token& stop) {
  while (descriptor_ < 0 && !stop.stop_requested()) {
    descriptor_ = ::open(path_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_NONBLOCK | O_CLOEXEC | O_NOCTTY, 0666);
    if (descriptor_ >= 0) break;
    if (errno != ENXIO) fail("cannot write: {}", cause_of(errno));
    std::this_thread::sleep_for(kGlance);  // The pipe has no reader yet.
  }
  return descriptor_ >= 0;
}

void LineFile::write(std::string_view lines, const std::stop_token& stop) {
  if (!open(stop)) return;
  for (size_t written = 0; written < lines.size();) {
    // Standard output is shared, so it cannot be made non-blocking. But a pipe that is ready takes PIPE_BUF bytes.
    pollfd wanted{descriptor_, POLLOUT};
    if (has_reader_ && ::poll(&wanted, 1, kGlance.count()) <= 0) {
      // A pipe can be given room for the rest of a line.
      const auto widen = [&] { return ::fcntl(descriptor_, F_SETPIPE_SZ, 2 * ::fcntl(descriptor_, F_GETPIPE_SZ)) > 0; };
      if (stop.stop_requested() && (written == 0 || !widen())) return;
      continue;
    }
    const std::string_view part = lines.substr(written, has_reader_ ? PIPE_BUF : lines.size());
    const ssize_t count = ::write(descriptor_, part.data(), part.size());
    if (count < 0 && errno != EAGAIN && errno != EINTR) give_up(errno, written);
    written += std::max<ssize_t>(count, 0);
  }
}

void LineFile::give_up(int error, size_t written) {
  if (error == EPIPE) {
    gone_ = path_.empty();
    if (!gone_) ::close(std::exchange(descriptor_, -1));
    fail("its reader has gone");
  }
  const bool whole = has_reader_ || written == 0 ||
                     ::ftruncate(descriptor_, ::lseek(descriptor_, -static_cast<off_t>(written), SEEK_CUR)) == 0;
  fail("cannot write: {}{}", cause_of(error), whole ? "" : "; the last line is cut short");
}

}  // namespace tercel::perception
