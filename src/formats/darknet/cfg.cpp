#include "formats/darknet/cfg.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>

#include "base/fail.hpp"
#include "base/limits.hpp"
#include "base/log.hpp"
#include "base/text.hpp"

namespace tercel::darknet {
namespace {

constexpr std::string_view kCommentMarks = "#;";

std::string lower_case(std::string text) {
  std::ranges::transform(text, text.begin(), [](unsigned char c) { return std::tolower(c); });
  return text;
}

/// Like atoi and atof, this stops at the first character that is no part of the number.
template <typename Number>
Number leading_number(const Section& section, std::string_view key, std::string_view text) {
  Number value = 0;
  const char* last = text.data() + text.size();
  const auto [end, error] = std::from_chars(text.data() + (text.starts_with('+') ? 1 : 0), last, value);
  require(error == std::errc() && std::isfinite(value), "'{:.40}' is not a valid number for {}", text, key);
  if (end != last && !kCommentMarks.contains(*end)) {
    log::warning("{}: '{:.40}' for {} is read as {}, as Darknet reads it", section.place(), text, key, value);
  }
  return value;
}

template <typename Number>
std::vector<Number> parse_list(const Section& section, std::string_view key) {
  const std::string text = section.text(key, "");
  std::vector<Number> values;
  for (const std::string_view item : split(std::string_view(text).substr(0, text.find_first_of(kCommentMarks)), ",")) {
    values.push_back(leading_number<Number>(section, key, item));
  }
  return values;
}

void add_option(Section& section, const std::string& line, size_t number) {
  const size_t equals = line.find('=');
  require(equals != std::string::npos, "line {}: '{:.40}' is neither a [section], a key=value nor a # comment", number,
          line);
  const std::string key = line.substr(0, equals);
  // B1 and B2 are Adam's rates.
  if (key != lower_case(key) && key != "B1" && key != "B2") {
    log::warning("line {}: '{:.40}' is ignored, as in Darknet, whose keys are lower case", number, key);
  }
  if (equals + 1 < line.size()) section.options.emplace(key, line.substr(equals + 1));  // The first of two wins.
}

}  // namespace

std::string Section::place() const { return fmt::format("line {} [{:.40}]", line, type); }

std::string Section::text(std::string_view key, std::string_view fallback) const {
  const auto found = options.find(key);
  return found == options.end() ? std::string(fallback) : found->second;
}

int64_t Section::integer(std::string_view key, int64_t fallback) const {
  return options.contains(key) ? leading_number<int32_t>(*this, key, text(key, "")) : fallback;
}

int64_t Section::positive(std::string_view key, int64_t fallback) const {
  const int64_t value = integer(key, fallback);
  require(value > 0, "{} must be 1 or more, but is {}", key, options.contains(key) ? text(key, "") : "missing");
  return value;
}

double Section::number(std::string_view key, double fallback) const {
  return options.contains(key) ? leading_number<double>(*this, key, text(key, "")) : fallback;
}

std::vector<int64_t> Section::integers(std::string_view key) const {
  const auto values = parse_list<int32_t>(*this, key);
  return {values.begin(), values.end()};
}

std::vector<double> Section::numbers(std::string_view key) const { return parse_list<double>(*this, key); }

void Section::refuse(std::initializer_list<std::string_view> keys) const {
  for (const std::string_view key : keys) require(text(key, "0") == "0", "the option {} is not supported", key);
}

std::vector<Section> parse_cfg(std::string_view text) {
  require(text.size() <= limits::kDescriptionBytes, "the file is past the limit of {} MiB",
          limits::kDescriptionBytes >> 20U);
  std::vector<Section> sections;
  for (const auto& [number, spaced] : lines_of(text)) {
    if (kCommentMarks.contains(spaced.front())) continue;
    const std::string line = join(split(spaced, " \t"), "");
    if (line.front() == '[') {
      require(sections.size() <= limits::kLayers, "the network is past the limit of {} layers", limits::kLayers);
      sections.push_back({.type = lower_case(line.substr(1, line.find(']') - 1)), .line = number});
    } else {
      require(!sections.empty(), "line {}: a Darknet .cfg starts with [net]", number);
      add_option(sections.back(), line, number);
    }
  }
  require(!sections.empty() && (sections.front().type == "net" || sections.front().type == "network"),
          "a Darknet .cfg starts with [net]");
  return sections;
}

}  // namespace tercel::darknet
