#include "report_files.hpp"

#include <fmt/core.h>

#include <ostream>

#include "base/files.hpp"
#include "output.hpp"

namespace tercel::cli {
namespace {

using Format = std::string (*)(const report::Document&);

std::string to_csv(const report::Document& document) {
  if (!document.tables.empty()) return report::to_csv(document.tables.front());
  report::Table figures{.rows = {{}}};
  for (const auto& [name, cell] : document.figures) {
    figures.columns.push_back(name);
    figures.rows.front().push_back(cell);
  }
  return report::to_csv(figures);
}

Format format_of(const std::string& file) {
  const std::string extension = extension_of(file);
  if (extension == ".json") return report::to_json;
  if (extension == ".html") return report::to_html;
  if (extension == ".csv") return to_csv;
  throw UsageError(fmt::format("-o: {} is not a .json, .csv or .html file", file));
}

}  // namespace

Option ReportFiles::option() {
  return {"-o,--output", &files_, "Also write the report as .json, .csv or .html; may be repeated", "FILE"};
}

std::vector<std::filesystem::path> ReportFiles::prepare() const {
  for (const std::string& file : files_) {
    format_of(file);
    make_folder(std::filesystem::path(file).parent_path());
  }
  return {files_.begin(), files_.end()};
}

void ReportFiles::write(const report::Document& document) const {
  for (const std::string& file : files_) {
    write_atomically(file, [&](std::ostream& out) { out << format_of(file)(document); });
  }
}

}  // namespace tercel::cli
