#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "report/document.hpp"

namespace tercel::report {
namespace {

constexpr std::string_view kStyle = R"(
:root { color-scheme: light dark; --c0: #2a6fdb; --c1: #d9730d; --c2: #1a9e6e; --c3: #c23b80; --c4: #8259d6; --c5: #9a8a12; }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 70rem; margin: 2rem auto; padding: 0 1rem; }
h1 { font-size: 1.4rem; overflow-wrap: anywhere; }
h2 { font-size: 1.1rem; margin-top: 2rem; }
h2::first-letter { text-transform: uppercase; }
dl { display: grid; grid-template-columns: repeat(auto-fill, minmax(8.5rem, 1fr)); gap: .7rem; }
dt { opacity: .7; font-size: .85rem; }
dd { margin: 0; font-size: 1.3rem; overflow-wrap: anywhere; }
section { overflow-x: auto; }
section.plot { display: inline-block; width: 33rem; max-width: 100%; }
figure { margin: 1rem 0; overflow-wrap: anywhere; }
img { max-width: 100%; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: .15rem .6rem; border-bottom: 1px solid #8884; text-align: left; }
.number { text-align: right; }
svg text { fill: currentColor; font-size: 12px; }
svg line { stroke: #8884; }
polyline { fill: none; stroke-width: 2.5; }
polyline.background { stroke: #8885; stroke-width: 1; }
polyline.background:hover { stroke: var(--c1); stroke-width: 3; }
)";

std::string escaped(const Cell& cell) {
  std::string html;
  for (const char c : to_text(cell)) {
    html += std::string_view("<>&\"'").contains(c) ? fmt::format("&#{};", +c) : std::string(1, c);
  }
  return html;
}

std::string in_words(std::string name) {
  std::ranges::replace(name, '_', ' ');
  return escaped(name);
}

std::string draw_table(const Table& table) {
  const auto element = [&](std::string_view tag, size_t column, const std::string& html) {
    const bool text = std::holds_alternative<std::string>(table.rows.back()[column]);
    return fmt::format("<{0}{1}>{2}</{0}>", tag, text ? "" : " class=number", html);
  };
  std::string html = "<table><tr>";
  for (size_t column = 0; column < table.columns.size(); ++column) {
    html += element("th", column, in_words(table.columns[column]));
  }
  for (const std::vector<Cell>& row : table.rows) {
    html += "\n<tr>";
    for (size_t column = 0; column < row.size(); ++column) html += element("td", column, escaped(row[column]));
  }
  return html + "</table>";
}

/// Each cell is shaded by its share of the row.
std::string draw_matrix(const Table& table) {
  constexpr size_t kMargin = 120;
  std::map<std::string, size_t> places;
  std::map<std::string, double> totals;
  for (const size_t side : {0, 1}) {
    for (const std::vector<Cell>& row : table.rows) places.try_emplace(escaped(row[side]), places.size());
  }
  for (const std::vector<Cell>& row : table.rows)
    totals[escaped(row[0])] += static_cast<double>(std::get<int64_t>(row[2]));

  const bool roomy = places.size() <= 24;
  const size_t cell = roomy ? 38 : 12;
  std::string svg = fmt::format("<p>Rows: {1}. Columns: {2}.</p><svg role=img width={0} height={0}>",
                                kMargin + cell * places.size(), in_words(table.columns[0]), in_words(table.columns[1]));
  for (const auto& [name, place] : places) {
    svg += fmt::format(
        R"svg(<text x={0} y={1} text-anchor=end>{2}</text><text x=-{0} y={1} transform="rotate(-90)">{2}</text>)svg",
        kMargin - 5, kMargin + place * cell + cell / 2 + 4, name);
  }
  for (const std::vector<Cell>& row : table.rows) {
    const size_t x = kMargin + places[escaped(row[1])] * cell;
    const size_t y = kMargin + places[escaped(row[0])] * cell;
    const int64_t count = std::get<int64_t>(row[2]);
    svg += fmt::format(
        R"svg(<rect x={0} y={1} width={2} height={2} fill="var(--c0)" opacity={3:.2f}><title>{4} as {5}: {6}</title></rect>)svg",
        x, y, cell - 1, 0.1 + 0.7 * static_cast<double>(count) / totals[escaped(row[0])], escaped(row[0]),
        escaped(row[1]), count);
    if (roomy)
      svg += fmt::format("<text x={} y={} text-anchor=middle>{}</text>\n", x + cell / 2, y + cell / 2 + 4, count);
  }
  return svg + "</svg>";
}

/// How far along its range a value lies, from 0 to 1.
double share_of(const Plot::Range& range, double value) {
  const auto scaled = [&](double number) { return range.logarithmic ? std::log(number) : number; };
  if (range.most <= range.least) return 0.5;
  return (scaled(std::clamp(value, range.least, range.most)) - scaled(range.least)) /
         (scaled(range.most) - scaled(range.least));
}

/// A handful of round numbers: multiples of 1, 2 or 5 times a power of ten, or such powers of ten.
std::vector<double> ticks_of(const Plot::Range& range) {
  constexpr double kMostSteps = 8;
  const double least = range.logarithmic ? std::log10(range.least) : range.least;
  const double most = range.logarithmic ? std::log10(range.most) : range.most;
  if (!(most > least) || !std::isfinite(most - least)) return {range.least};
  const double finest = std::max((most - least) / kMostSteps, range.logarithmic ? 1.0 : 0.0);
  const double power = std::pow(10, std::floor(std::log10(finest)));
  double step = 10 * power;
  for (const double factor : {5, 2, 1}) step = factor * power >= finest ? factor * power : step;

  std::vector<double> ticks;
  const double first = std::ceil(least / step - 1e-9);
  for (int index = 0; index <= kMostSteps && first + index <= most / step + 1e-9; ++index) {
    ticks.push_back(range.logarithmic ? std::pow(10, (first + index) * step) : (first + index) * step);
  }
  return ticks;
}

std::string draw_plot(const Plot& plot) {
  const auto x = [](double share) { return 60 + 300 * Plot::kAspect * share; };
  const auto y = [](double share) { return 330 - 300 * share; };
  const auto label = [](double left, double top, std::string_view attributes, const std::string& html) {
    return fmt::format("<text x={:.0f} y={:.0f} {}>{}</text>", left, top, attributes, html);
  };
  std::string svg = R"(<svg role=img viewBox="0 0 520 375">)";
  for (const double tick : ticks_of(plot.x_range)) {
    const double at = x(share_of(plot.x_range, tick));
    svg += fmt::format("<line x1={0:.0f} x2={0:.0f} y1={1} y2={2} />", at, y(0), y(1));
    svg += label(at, y(0) + 16, "text-anchor=middle", fmt::format("{:g}", tick));
  }
  for (const double tick : ticks_of(plot.y_range)) {
    const double at = y(share_of(plot.y_range, tick));
    svg += fmt::format("<line y1={0:.0f} y2={0:.0f} x1={1} x2={2} />", at, x(0), x(1));
    svg += label(x(0) - 6, at + 4, "text-anchor=end", fmt::format("{:g}", tick));
  }
  svg += label(x(0.5), y(0) + 36, "text-anchor=middle", escaped(plot.x_axis));
  svg += label(-y(0.5), 12, "text-anchor=middle transform=rotate(-90)", escaped(plot.y_axis));

  constexpr int kColours = 6;
  int named = 0;
  double legend = x(0);
  for (const Plot::Curve& curve : plot.curves) {
    std::string look = "class=background";
    if (!curve.background) {
      look = fmt::format("style=stroke:var(--c{})", named % kColours);
      svg += label(legend, 18, fmt::format("style=fill:var(--c{})", named % kColours), escaped(curve.name));
      ++named;
      legend += 7.0 * static_cast<double>(curve.name.size() + 2);
    }
    svg += fmt::format("\n<polyline {} points=\"", look);
    for (const auto& [across, up] : curve.points) {
      if (std::isnan(up)) continue;
      svg += fmt::format("{:.1f},{:.1f} ", x(share_of(plot.x_range, across)), y(share_of(plot.y_range, up)));
    }
    svg += fmt::format("\"><title>{}</title></polyline>", escaped(curve.name));
  }
  return svg + "</svg>";
}

std::string base64(const std::vector<uint8_t>& bytes) {
  constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text;
  for (size_t bit = 0; bit < 8 * bytes.size(); bit += 6) {
    const unsigned pair = bytes[bit / 8] << 8U | (bit / 8 + 1 < bytes.size() ? bytes[bit / 8 + 1] : 0);
    text += kDigits[pair >> (10 - bit % 8) & 63U];
  }
  return text;
}

}  // namespace

std::string to_html(const Document& document) {
  std::string html = fmt::format(
      "<!doctype html>\n<html lang=en><meta charset=utf-8><meta name=viewport content=\"width=device-width\">\n"
      "<title>{0}</title><style>{1}</style>\n<h1>{0}</h1>\n<dl>",
      escaped(document.title), kStyle);
  for (const auto& [name, cell] : document.figures)
    html += fmt::format("<div><dt>{}<dd>{}</div>\n", in_words(name), escaped(cell));
  html += "</dl>\n";
  for (const Plot& plot : document.plots) {
    html += fmt::format("<section class=plot><h2>{}</h2>{}</section>\n", in_words(plot.name), draw_plot(plot));
  }
  for (const Table& table : document.tables) {
    if (table.rows.empty()) continue;
    html += fmt::format("<section><h2>{}</h2>{}</section>\n", in_words(table.name),
                        table.form == Table::Form::Matrix ? draw_matrix(table) : draw_table(table));
  }
  for (const auto& [caption, png] : document.pictures) {
    html += fmt::format("<figure><img alt=\"\" src=\"data:image/png;base64,{}\"><figcaption>{}</figcaption></figure>\n",
                        base64(png), escaped(caption));
  }
  return html + "</html>\n";
}

}  // namespace tercel::report
