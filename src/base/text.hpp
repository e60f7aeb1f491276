#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace tercel {

struct Line {
  size_t number = 0;  ///< From 1.
  std::string_view text;
};

/// The lines that are not blank, trimmed, of UTF-8 text with any line ends and perhaps a byte-order mark.
std::vector<Line> lines_of(std::string_view text);

/// The same, from a file, which must have some.
std::vector<std::string> read_lines(const std::filesystem::path& path);

std::string_view trimmed(std::string_view text);

/// The parts between any of the `separators`, without the empty ones.
std::vector<std::string_view> split(std::string_view text, std::string_view separators);

template <typename Strings>
std::string join(const Strings& parts, std::string_view separator) {
  std::string text;
  std::string_view before;
  for (const auto& part : parts) {
    text.append(before).append(part);
    before = separator;
  }
  return text;
}

/// Throws unless all of `text` is a finite number.
double parse_number(std::string_view text);

/// Whether it is one digit or more, and nothing else.
bool is_digits(std::string_view text);

}  // namespace tercel
