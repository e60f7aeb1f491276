#include "model/settings.hpp"

#include <algorithm>

#include "base/fail.hpp"
#include "base/text.hpp"

namespace tercel {
namespace {

std::string setting_key(std::string_view key) { return fmt::format("tercel.{}", key); }

}  // namespace

std::optional<std::string> metadata(const Model& model, std::string_view key) {
  const auto found = model.metadata.find(key);
  return found != model.metadata.end() ? std::optional(found->second) : std::nullopt;
}

std::optional<std::string> setting(const Model& model, std::string_view key) {
  return metadata(model, setting_key(key));
}

void apply_settings(Model& model, const std::map<std::string, std::string>& settings) {
  for (const auto& [key, value] : settings) model.metadata[setting_key(key)] = value;
}

float number_setting(const Model& model, std::string_view key, float usual, float least, float most) {
  const std::optional<std::string> text = setting(model, key);
  const double number = text ? within(key, [&] { return parse_number(*text); }) : usual;
  require(number >= least && number <= most, "{} is {}, and must be from {} to {}", key, number, least, most);
  return static_cast<float>(number);
}

size_t choose(std::string_view key, std::string_view value, const std::vector<std::string_view>& choices) {
  const auto found = std::ranges::find(choices, value);
  if (found == choices.end()) fail("unknown {} `{}`; Tercel has {}", key, value, join(choices, ", "));
  return found - choices.begin();
}

std::vector<float> numbers_in(std::string_view key, std::string_view list) {
  std::vector<float> numbers;
  for (const std::string_view word : split(list, ",x []()")) {
    numbers.push_back(static_cast<float>(within(key, [&] { return parse_number(word); })));
  }
  return numbers;
}

}  // namespace tercel
