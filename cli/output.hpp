#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "report/document.hpp"

namespace tercel::cli {

/// Writes to standard output at once, and throws if that fails.
void print(std::string_view text);
void print(const report::Document& document, bool json);

/// Throws if an output is one of the inputs, under any name, or if two outputs are one file. Ignores empty paths.
void protect_inputs(const std::vector<std::filesystem::path>& outputs,
                    const std::vector<std::filesystem::path>& inputs);

void make_folder(const std::filesystem::path& folder);

/// Tells every few seconds how far long work has come.
class Progress {
 public:
  /// A `total` of zero is unknown.
  Progress(std::string units, int64_t total) : units_(std::move(units)), total_(total) {}

  void advance();

 private:
  using Clock = std::chrono::steady_clock;

  std::string units_;
  int64_t total_;
  int64_t done_ = 0;
  Clock::time_point start_ = Clock::now();
  Clock::time_point told_ = start_;
};

}  // namespace tercel::cli
