#include "base/files.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <fstream>
#include <random>
#include <system_error>

#include "base/fail.hpp"

namespace tercel {
namespace {

namespace fs = std::filesystem;

std::string last_system_error() { return std::generic_category().message(errno); }

class Descriptor {
 public:
  explicit Descriptor(const fs::path& path) : number_(::open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
    if (number_ < 0) fail("{}: {}", path.string(), last_system_error());
  }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() { ::close(number_); }

  [[nodiscard]] int number() const { return number_; }

 private:
  int number_;
};

}  // namespace

FileBytes map_file(const fs::path& path) {
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  require(!error, "{}: {}", path.string(), error.message());
  require(fs::is_regular_file(status), "{}: not a regular file", path.string());
  const auto size = static_cast<size_t>(fs::file_size(path));
  require(size > 0, "{}: the file is empty", path.string());

  void* start = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, Descriptor(path).number(), 0);
  if (start == MAP_FAILED) fail("{}: {}", path.string(), last_system_error());
  return {{static_cast<const std::byte*>(start), size},
          std::shared_ptr<void>(start, [size](void* address) { ::munmap(address, size); })};
}

void write_atomically(const fs::path& path, const std::function<void(std::ostream&)>& write) {
  // Renaming onto a link or a device would replace it rather than write to it.
  std::error_code error;
  const fs::path target = fs::weakly_canonical(fs::absolute(path), error);
  require(!error, "cannot write {}: {}", path.string(), error.message());
  require(!fs::exists(target) || fs::is_regular_file(target), "cannot write {}: not a regular file", path.string());

  const fs::path draft = target.parent_path() / fmt::format(".tercel-{:08x}.part", std::random_device()());
  try {
    std::ofstream stream(draft, std::ios::binary);
    if (stream) write(stream);
    stream.close();
    if (!stream || ::fsync(Descriptor(draft).number()) != 0 || ::rename(draft.c_str(), target.c_str()) != 0) {
      fail("cannot write {}: {}", path.string(), last_system_error());
    }
  } catch (...) {
    fs::remove(draft, error);
    throw;
  }
}

std::string extension_of(const fs::path& path) {
  std::string extension = path.extension().string();
  std::ranges::transform(extension, extension.begin(), [](unsigned char c) { return std::tolower(c); });
  return extension;
}

}  // namespace tercel
