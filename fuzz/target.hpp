#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "base/files.hpp"
#include "base/log.hpp"
#include "formats/engine_file/description.hpp"
#include "formats/order_nodes.hpp"
#include "tercel/error.hpp"

namespace tercel::fuzz {

/// Runs a parser, which may refuse its input with an Error. Anything else that goes wrong is a finding.
template <typename Parse>
int attempt(const uint8_t* data, size_t size, Parse parse) {
  log::configure(log::Level::Off);
  try {
    parse(FileBytes{std::as_bytes(std::span(data, size))});
  } catch (const Error&) {
    return 0;
  }
  return 0;
}

/// Whatever a reader accepts must be well formed, and fit to be saved.
inline void check(Model model) noexcept {  // NOLINT(bugprone-exception-escape): an exception is a finding.
  order_nodes(model.body);
  stored::split(model);
}

}  // namespace tercel::fuzz
