#pragma once

#include <cstdint>
#include <initializer_list>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace tercel::darknet {

/// A section of a .cfg. A network was trained as Darknet read its file, so slips that Darknet passes over are read in
/// Darknet's way here too, with a warning.
struct Section {
  std::string type;  ///< Without its brackets.
  size_t line = 0;
  std::map<std::string, std::string, std::less<>> options;

  /// "line 12 [maxpool]", for messages.
  [[nodiscard]] std::string place() const;

  [[nodiscard]] std::string text(std::string_view key, std::string_view fallback) const;
  [[nodiscard]] int64_t integer(std::string_view key, int64_t fallback) const;
  /// An integer that must be 1 or more.
  [[nodiscard]] int64_t positive(std::string_view key, int64_t fallback = 1) const;
  [[nodiscard]] bool flag(std::string_view key) const { return integer(key, 0) != 0; }
  [[nodiscard]] double number(std::string_view key, double fallback) const;
  /// Lists are empty if the key is absent.
  [[nodiscard]] std::vector<int64_t> integers(std::string_view key) const;
  [[nodiscard]] std::vector<double> numbers(std::string_view key) const;

  /// Throws if one of these options is switched on.
  void refuse(std::initializer_list<std::string_view> keys) const;
};

/// The first section is [net].
std::vector<Section> parse_cfg(std::string_view text);

}  // namespace tercel::darknet
