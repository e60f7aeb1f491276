#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <iosfwd>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace tercel {

/// A file's contents, and what keeps them in memory.
struct FileBytes {
  std::span<const std::byte> bytes;
  std::shared_ptr<const void> owner;

  [[nodiscard]] std::string_view text() const { return {reinterpret_cast<const char*>(bytes.data()), bytes.size()}; }
};

/// Maps a file read-only. Throws, naming the path, if it is missing, empty or not a regular file.
FileBytes map_file(const std::filesystem::path& path);

/// Replaces `path` with what `write` produces, or leaves it untouched if anything fails.
void write_atomically(const std::filesystem::path& path, const std::function<void(std::ostream&)>& write);

/// The extension with its dot, in lower case.
std::string extension_of(const std::filesystem::path& path);

}  // namespace tercel
