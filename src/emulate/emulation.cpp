#include "emulate/emulation.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "model/settings.hpp"

namespace tercel {
namespace {

constexpr std::string_view kFormatPrefix = "tercel.format.";

void add_layer_names(const Model::Body& body, std::set<std::string_view>& names) {
  for (const Model::Node& node : body.nodes) {
    names.insert(name_of(node));
    for (const Model::Body* inner : subgraphs_of(node)) add_layer_names(*inner, names);
  }
}

/// `text` gives the widths, and `rest` everything else.
Emulation::Format parse_format(std::string_view text, FloatFormat rest) {
  if (text == "fp32") return std::nullopt;
  require(is_emulated(text), "\"{}\" is neither fp32 nor a format such as e5m2", text);
  const std::vector<std::string_view> widths = split(text, "eEmM");
  const double exponent = parse_number(widths[0]);
  const double fraction = parse_number(widths[1]);
  require(exponent >= 2 && exponent <= 8 && fraction >= 1 && fraction <= 23,
          "{} cannot be emulated: a format has 2 to 8 exponent bits and 1 to 23 fraction bits", text);
  rest.exponent_bits = static_cast<int>(exponent);
  rest.fraction_bits = static_cast<int>(fraction);
  return rest;
}

}  // namespace

bool is_emulated(std::string_view precision) {
  const std::vector<std::string_view> letters = split(precision, "0123456789");
  const auto is = [&](size_t i, char letter) {
    return letters[i].size() == 1 && std::tolower(letters[i][0]) == letter;
  };
  return letters.size() == 2 && is(0, 'e') && is(1, 'm') && precision.starts_with(letters[0]) &&
         !precision.ends_with(letters[1]);
}

std::optional<Emulation> Emulation::requested(std::string_view precision, const Model& model) {
  const auto first_exception = model.metadata.lower_bound(kFormatPrefix);
  const auto is_exception = [&](auto entry) {
    return entry != model.metadata.end() && entry->first.starts_with(kFormatPrefix);
  };
  if (!is_emulated(precision) && !is_exception(first_exception)) return std::nullopt;
  require(precision == "fp32" || is_emulated(precision),
          "formats for single layers go with fp32 or an emulated precision, not with {}", precision);

  const auto choice = [&](std::string_view key, const std::vector<std::string_view>& choices) {
    return choose(key, setting(model, key).value_or(std::string(choices.front())), choices);
  };
  const FloatFormat rest{.flush_subnormals = choice("subnormals", {"keep", "flush"}) == 1,
                         .saturate = choice("overflow", {"infinity", "saturate"}) == 1};
  Emulation emulation{.format = is_emulated(precision) ? parse_format(precision, rest) : std::nullopt,
                      .rounding = static_cast<Rounding>(choice("rounding", {"nearest", "zero", "stochastic"})),
                      .seed = static_cast<uint32_t>(number_setting(model, "seed", 0, 0, 1 << 24))};
  if (const auto text = setting(model, "accumulator")) emulation.accumulator = parse_format(*text, rest);

  std::set<std::string_view> names{"Conv", "ConvTranspose", "MatMul"};
  add_layer_names(model.body, names);
  for (auto entry = first_exception; is_exception(entry); ++entry) {
    const std::string name = entry->first.substr(kFormatPrefix.size());
    require(names.contains(name),
            "format.{} names neither Conv, ConvTranspose, MatMul nor a layer; inspect lists the layers", name);
    emulation.exceptions[name] = parse_format(entry->second, rest);
  }
  return emulation;
}

}  // namespace tercel
