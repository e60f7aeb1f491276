#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/model.hpp"

namespace tercel {

/// What the exporter of a model wrote under `key`.
std::optional<std::string> metadata(const Model& model, std::string_view key);
/// What the user set for `key`.
std::optional<std::string> setting(const Model& model, std::string_view key);
/// Stores the user's settings in the model, over those that it has.
void apply_settings(Model& model, const std::map<std::string, std::string>& settings);

/// A setting that is a number within bounds.
float number_setting(const Model& model, std::string_view key, float usual, float least, float most);

/// The place of `value` among `choices`. Throws, listing them, if it has none.
size_t choose(std::string_view key, std::string_view value, const std::vector<std::string_view>& choices);

/// The numbers of a list such as "1,2.5", "17x3" or "[640, 640]".
std::vector<float> numbers_in(std::string_view key, std::string_view list);

}  // namespace tercel
