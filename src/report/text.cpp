#include "base/text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "report/document.hpp"

namespace tercel::report {
namespace {

using Rows = std::vector<std::vector<Cell>>;

size_t characters_in(std::string_view utf8) {
  return std::ranges::count_if(utf8, [](char byte) { return (byte & 0xC0) != 0x80; });
}

/// A column is aligned to the right if its last row holds a number, and `numbers_right` is set.
std::string aligned(const Rows& rows, bool numbers_right) {
  std::vector<size_t> widths(rows.front().size());
  for (const std::vector<Cell>& row : rows) {
    for (size_t column = 0; column < row.size(); ++column) {
      widths[column] = std::max(widths[column], characters_in(to_text(row[column])));
    }
  }
  std::string text;
  for (const std::vector<Cell>& row : rows) {
    for (size_t column = 0; column < row.size(); ++column) {
      const std::string cell = to_text(row[column]);
      const std::string padding(widths[column] - characters_in(cell), ' ');
      const bool right = numbers_right && !std::holds_alternative<std::string>(rows.back()[column]);
      text.append("  ").append(right ? padding : cell).append(right ? cell : padding);
    }
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text;
}

std::string csv_field(const Cell& cell) {
  if (const auto* number = std::get_if<double>(&cell)) return std::isnan(*number) ? "" : fmt::format("{}", *number);
  const auto* text = std::get_if<std::string>(&cell);
  if (text == nullptr) return to_text(cell);
  std::string field = text->find_first_of("=+-@\t\r") == 0 ? "\"'" : "\"";
  for (const char c : *text) field.append(c == '"' ? 2 : 1, c);
  return field + '"';
}

}  // namespace

std::string to_text(const Cell& cell) {
  if (const auto* truth = std::get_if<bool>(&cell)) return *truth ? "yes" : "no";
  if (const auto* count = std::get_if<int64_t>(&cell)) return std::to_string(*count);
  if (const auto* number = std::get_if<double>(&cell)) {
    if (std::isnan(*number)) return "-";
    return *number != 0 && std::abs(*number) < 0.005 ? fmt::format("{:.1e}", *number) : fmt::format("{:.3f}", *number);
  }
  // A name from a file must not steer the terminal.
  std::string text = std::get<std::string>(cell);
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' ' || c == 0x7F; }, '?');
  return text;
}

std::string to_text(const Document& document) {
  // The figures come last, where they stay in sight after a long table.
  std::string text;
  for (const Table& table : document.tables) {
    if (table.rows.empty() || table.form == Table::Form::Matrix) continue;
    Rows rows{{table.columns.begin(), table.columns.end()}};
    rows.insert(rows.end(), table.rows.begin(), table.rows.end());
    text += fmt::format("{}\n{}\n", table.name, aligned(rows, true));
  }
  if (document.figures.empty()) return text;
  Rows figures;
  for (const auto& [name, cell] : document.figures) figures.push_back({name, cell});
  return text + to_text(document.title) + '\n' + aligned(figures, false);
}

std::string to_csv(const Table& table) {
  std::string text = join(table.columns, ",") + "\r\n";
  for (const std::vector<Cell>& row : table.rows) {
    std::vector<std::string> fields(row.size());
    std::ranges::transform(row, fields.begin(), csv_field);
    text += join(fields, ",") + "\r\n";
  }
  return text;
}

}  // namespace tercel::report
