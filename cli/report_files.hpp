#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "command.hpp"
#include "report/document.hpp"

namespace tercel::cli {

/// The -o of a command whose result is a report.
class ReportFiles {
 public:
  Option option();

  /// Checks the names and makes the folders, so that long work does not end with nowhere to write.
  [[nodiscard]] std::vector<std::filesystem::path> prepare() const;
  /// A CSV file gets the first table or, where there is none, the figures.
  void write(const report::Document& document) const;

 private:
  std::vector<std::string> files_;
};

}  // namespace tercel::cli
