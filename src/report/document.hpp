#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

/// What a command has found, apart from how it is shown.
namespace tercel::report {

/// A NaN is a value that does not exist.
using Cell = std::variant<int64_t, double, std::string, bool>;

struct Table {
  enum class Form : uint8_t {
    Rows,    ///< In JSON, a list of objects.
    Pairs,   ///< Names and values. In JSON, one object.
    Matrix,  ///< Row name, column name and count. Drawn on the page, and left out of the text.
  };

  std::string name;  ///< Names are snake_case, as they are JSON's keys too.
  std::vector<std::string> columns;
  std::vector<std::vector<Cell>> rows;
  Form form = Form::Rows;
};

struct Plot {
  /// Its width over its height.
  static constexpr double kAspect = 44.0 / 30;

  /// Points outside it are drawn on its edge.
  struct Range {
    double least = 0;
    double most = 1;
    bool logarithmic = false;  ///< Then both ends are above zero.
  };
  struct Curve {
    std::string name;
    std::vector<std::pair<double, double>> points;
    bool background = false;  ///< One of many thin curves, named only under the pointer.
  };

  std::string name;
  std::string x_axis;
  std::string y_axis;
  std::vector<Curve> curves;
  Range x_range;
  Range y_range;
};

/// Shown only on the page.
struct Picture {
  std::string caption;
  std::vector<uint8_t> png;
};

struct Document {
  std::string title;
  std::vector<std::pair<std::string, Cell>> figures;
  std::vector<Table> tables;
  std::vector<Plot> plots;
  std::vector<Picture> pictures;
};

std::string to_text(const Document& document);
/// One line.
std::string to_json(const Document& document);
/// One page that needs no other file.
std::string to_html(const Document& document);
/// Text that a spreadsheet would take for a formula gets an apostrophe before it.
std::string to_csv(const Table& table);

/// Rounded for people.
std::string to_text(const Cell& cell);
/// In quotes, with escapes; bytes that are not UTF-8 become U+FFFD.
std::string json_string(std::string_view text);

}  // namespace tercel::report
