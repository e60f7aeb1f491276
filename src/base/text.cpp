#include "base/text.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/fail.hpp"
#include "base/files.hpp"

namespace tercel {
namespace {

/// Removes and returns what precedes the first of the `separators`.
std::string_view take_until(std::string_view& text, std::string_view separators) {
  const std::string_view part = text.substr(0, text.find_first_of(separators));
  text.remove_prefix(part.size());
  return part;
}

}  // namespace

std::vector<Line> lines_of(std::string_view text) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  require(!text.contains('\0'), "not plain text; if it is UTF-16, save it as UTF-8");
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  std::vector<Line> lines;
  for (size_t number = 1; !text.empty(); ++number) {
    const std::string_view line = trimmed(take_until(text, "\r\n"));
    if (!line.empty()) lines.push_back({number, line});
    if (text.starts_with('\r')) text.remove_prefix(1);
    if (text.starts_with('\n')) text.remove_prefix(1);
  }
  return lines;
}

std::vector<std::string> read_lines(const std::filesystem::path& path) {
  const FileBytes file = map_file(path);
  std::vector<std::string> lines;
  for (const Line& line : within(path.string(), [&] { return lines_of(file.text()); })) lines.emplace_back(line.text);
  require(!lines.empty(), "{}: the file is blank", path.string());
  return lines;
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kBlanks = " \t";
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> parts;
  while (!text.empty()) {
    if (const std::string_view part = take_until(text, separators); !part.empty()) parts.push_back(part);
    if (!text.empty()) text.remove_prefix(1);
  }
  return parts;
}

double parse_number(std::string_view text) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  require(error == std::errc() && end == text.end() && std::isfinite(value), "`{:.40}` is not a number", text);
  return value;
}

bool is_digits(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

}  // namespace tercel
