#include "base/log.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/basic_file_sink.h>
#include <spdlog/sinks/stdout_color_sinks.h>

#include <array>

#include "base/fail.hpp"

namespace tercel::log {
namespace {

spdlog::level::level_enum to_spdlog(Level level) {
  namespace to = spdlog::level;
  return std::array{to::debug, to::info, to::warn, to::err, to::off}.at(static_cast<size_t>(level));
}

spdlog::logger& logger() {
  static spdlog::logger instance = [] {
    spdlog::logger terminal("tercel", std::make_shared<spdlog::sinks::stderr_color_sink_mt>());
    terminal.set_pattern("%^%l%$: %v");
    terminal.set_level(spdlog::level::warn);
    terminal.flush_on(spdlog::level::debug);
    return terminal;
  }();
  return instance;
}

}  // namespace

void configure(Level level, const std::filesystem::path& file) {
  logger().set_level(to_spdlog(level));
  logger().sinks().resize(1);
  if (file.empty()) return;
  try {
    logger().sinks().push_back(std::make_shared<spdlog::sinks::basic_file_sink_mt>(file.string()));
  } catch (const spdlog::spdlog_ex& error) {
    fail("cannot write the log: {}", error.what());
  }
}

void write(Level level, std::string_view message) { logger().log(to_spdlog(level), message); }

}  // namespace tercel::log
