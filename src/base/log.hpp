#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <filesystem>
#include <string_view>
#include <utility>

namespace tercel::log {

enum class Level : uint8_t { Debug, Info, Warning, Error, Off };

/// Messages of `level` and above go to standard error, and are appended to `file` if one is named.
/// Call it before other threads log. The default level is Warning.
void configure(Level level, const std::filesystem::path& file = {});
void write(Level level, std::string_view message);

template <typename... Args>
void debug(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::Debug, fmt::format(format, std::forward<Args>(args)...));
}
template <typename... Args>
void info(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::Info, fmt::format(format, std::forward<Args>(args)...));
}
template <typename... Args>
void warning(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::Warning, fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace tercel::log
