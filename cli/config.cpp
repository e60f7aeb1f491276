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

struct Store {
  const Option& option;
  const std::vector<std::string>& words;

  void operator()(bool* flag) const {
    require(words.back() == "true" || words.back() == "false", "takes true or false, not `{}`", words.back());
    *flag = words.back() == "true";
  }
  void operator()(double* number) const {
    *number = parse_number(words.back());
    require(*number >= option.least && *number <= option.most, "{} is not from {} to {}", *number, option.least,
            option.most);
  }
  void operator()(int* count) const {
    double number = 0;
    (*this)(&number);
    *count = static_cast<int>(number);
    require(*count == number, "{} is not a whole number", number);
  }
  void operator()(std::string* text) const {
    *text = words.back();
    require(option.choices.empty() || std::ranges::contains(option.choices, *text), "`{}` is not one of {}", *text,
            join(option.choices, ", "));
  }
  void operator()(std::vector<std::string>* list) const { *list = words; }
};

}  // namespace

std::string config_key(std::string_view name) {
  std::string key = join(split(name, "-_"), "-");
  std::ranges::transform(key, key.begin(), [](unsigned char c) { return std::tolower(c); });
  return key;
}

std::string key_of(const Option& option) { return config_key(split(option.names, ",").back()); }

void store(const Option& option, const std::vector<std::string>& words) {
  std::visit(Store{option, words}, option.target);
}

Config read_config(const std::filesystem::path& path) {
  const FileBytes file = map_file(path);
  return within(path.string(), [&] { return parse_config(file.text()); });
}

Config parse_config(std::string_view text) {
  constexpr int kDeepest = 8;
  const auto limit_depth = [&](int depth, json::parse_event_t, json&) {
    require(depth <= kDeepest, "nested too deeply for options");
    return true;
  };
  json options;
  try {
    options = json::parse(text, limit_depth, /*allow_exceptions=*/true, /*ignore_comments=*/true);
  } catch (const json::exception& error) {
    // What it quotes of the text may be a stream's password.
    const std::string_view message = error.what();
    fail("{}", message.substr(0, message.find("; last read")));
  }
  require(options.is_object(), R"(expected an object of options, such as {{"threshold": 0.5}})");
  Config config;
  for (const auto& [key, value] : options.items()) {
    if (!value.is_null()) config[config_key(key)] = words_of(value);
  }
  return config;
}

}  // namespace tercel::cli
