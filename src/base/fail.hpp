#pragma once

#include <fmt/core.h>

#include <utility>

#include "tercel/error.hpp"

namespace tercel {

template <typename... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...));
}

/// The arguments are evaluated even when all is well: where a frame must not allocate, use `if` and fail().
template <typename... Args>
void require(bool condition, fmt::format_string<Args...> format, Args&&... args) {
  if (!condition) fail(format, std::forward<Args>(args)...);
}

/// Runs `work`, and puts `place` (a file, a line, a node) before the message of any Error.
template <typename Work>
decltype(auto) within(std::string_view place, Work&& work) {
  try {
    return std::forward<Work>(work)();
  } catch (const Error& error) {
    fail("{}: {}", place, error.what());
  }
}

}  // namespace tercel
