#include <nlohmann/json.hpp>

#include "report/document.hpp"

namespace tercel::report {
namespace {

using Json = nlohmann::ordered_json;

std::string dump(const Json& value) { return value.dump(-1, ' ', false, Json::error_handler_t::replace); }

Json value_of(const Cell& cell) {
  return std::visit([](const auto& value) { return Json(value); }, cell);
}

Json value_of(const Table& table) {
  Json result = table.form == Table::Form::Pairs ? Json::object() : Json::array();
  for (const std::vector<Cell>& row : table.rows) {
    if (table.form == Table::Form::Pairs) {
      result[to_text(row.at(0))] = value_of(row.at(1));
      continue;
    }
    Json& object = result.emplace_back();
    for (size_t column = 0; column < row.size(); ++column) object[table.columns.at(column)] = value_of(row[column]);
  }
  return result;
}

}  // namespace

std::string to_json(const Document& document) {
  Json result = Json::object();
  for (const auto& [name, cell] : document.figures) result[name] = value_of(cell);
  for (const Table& table : document.tables) result[table.name] = value_of(table);
  for (const Plot& plot : document.plots) {
    Json& curves = result[plot.name] = Json::array();
    for (const Plot::Curve& curve : plot.curves) curves.push_back({{"name", curve.name}, {"points", curve.points}});
  }
  return dump(result) + '\n';
}

std::string json_string(std::string_view text) { return dump(text); }

}  // namespace tercel::report
