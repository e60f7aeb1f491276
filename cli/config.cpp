#include "config.hpp"

#include <nlohmann/json.hpp>

#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace tercel::cli {
namespace {

using nlohmann::json;

std::string word_of(const json& value) { return value.is_string() ? value.get<std::string>() : value.dump(); }

std::vector<std::string> words_of(const json& value) {
  // A list of numbers is one value, such as a shape or a mean.
  if (value.is_primitive() || (value.is_array() && !value.empty() && value.front().is_number()))
    return {word_of(value)};
  std::vector<std::string> words;
  for (const auto& [key, item] : value.items()) words.push_back((value.is_object() ? key + "=" : "") + word_of(item));
  return words;
}

}  // namespace

std::string config_key(std::string_view name) {
  std::string key = join(split(name, "-_"), "-");
  std::ranges::transform(key, key.begin(), [](unsigned char c) { return std::tolower(c); });
  return key;
}

Config read_config(const std::filesystem::path& path) {
  constexpr int kDeepest = 8;
  const auto limit_depth = [&](int depth, json::parse_event_t, json&) {
    require(depth <= kDeepest, "{}: nested too deeply for options", path.string());
    return true;
  };
  json options;
  try {
    options = json::parse(map_file(path).text(), limit_depth, /*allow_exceptions=*/true, /*ignore_comments=*/true);
  } catch (const json::exception& error) {
    fail("{}: {}", path.string(), error.what());
  }
  require(options.is_object(), R"({}: expected an object of options, such as {{"threshold": 0.5}})", path.string());
  Config config;
  for (const auto& [key, value] : options.items()) {
    if (!value.is_null()) config[config_key(key)] = words_of(value);
  }
  return config;
}

}  // namespace tercel::cli
