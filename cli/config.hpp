#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "command.hpp"

namespace tercel::cli {

/// For each option, the words that the command line would give it.
using Config = std::map<std::string, std::vector<std::string>>;

/// "log-level", for "--log-level" and "log_level" alike.
std::string config_key(std::string_view name);

/// Reads a JSON object. A list gives a word for each item, and an object gives "KEY=VALUE" for each of its own.
Config read_config(const std::filesystem::path& path);
/// The same from text.
Config parse_config(std::string_view text);

/// Its key in a Config.
std::string key_of(const Option& option);

/// Gives an option its value. Throws if the words are not what it takes.
void store(const Option& option, const std::vector<std::string>& words);

}  // namespace tercel::cli
