#include "perception/calibration_files.hpp"

#include <yaml-cpp/yaml.h>

#include <cctype>
#include <cmath>

#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"
#include "media/opencv.hpp"

namespace tercel::perception {
namespace {

constexpr size_t kMostNumbers = 16;  // In a 4x4 matrix. Longer lists, such as a chessboard's corners, are of no use.

std::string key_of(std::string_view name) {
  std::string key;
  for (const unsigned char c : name) {
    if (c != '_') key += static_cast<char>(std::tolower(c));
  }
  return key;
}

/// A word that is no number becomes NaN, which is an error only if its entry is needed.
double number_or_nan(std::string_view word) {
  try {
    return parse_number(word);
  } catch (const Error&) {
    return NAN;
  }
}

void flatten(const YAML::Node& node, std::vector<double>& numbers, int depth = 0) {
  if (node.IsScalar()) numbers.push_back(number_or_nan(node.Scalar()));
  if (!node.IsSequence() || node.size() > kMostNumbers || depth == 2) return;
  for (const YAML::Node& item : node) flatten(item, numbers, depth + 1);
}

CalibrationEntries read_yaml(const std::string& text) try {
  CalibrationEntries entries;
  const YAML::Node document = YAML::Load(text);
  if (!document.IsMap()) return entries;
  for (const auto& entry : document) {
    const std::string key = key_of(entry.first.Scalar());
    const YAML::Node& value = entry.second;
    if (key == "distortionmodel") {
      const std::string model = key_of(value.Scalar());
      if (model == "equidistant" || model == "fisheye") entries["fisheye"] = {1};
      require(entries.contains("fisheye") || model.empty() || model == "plumbbob" || model == "rationalpolynomial",
              "the distortion model `{}` is not plumb_bob, rational_polynomial or equidistant", value.Scalar());
    } else {
      flatten(value.IsMap() && value["data"] ? value["data"] : value, entries[key]);
    }
  }
  return entries;
} catch (const YAML::Exception& error) {
  fail("{}", error.what());
}

CalibrationEntries read_xml(const std::string& text) {
  CalibrationEntries entries;
  for (auto& [name, numbers] : media::opencv().read_storage(text)) entries[key_of(name)] = std::move(numbers);
  return entries;
}

/// KITTI's `P2: 7.2e+02 0 ...` and Middlebury's `cam0=[999 0 294; ...]`.
CalibrationEntries read_plain(std::string_view text) {
  CalibrationEntries entries;
  for (const Line& line : lines_of(text)) {
    const std::vector<std::string_view> words = split(line.text, " \t:=[];,");
    if (words.empty() || words.size() > kMostNumbers + 1) continue;
    const auto [entry, fresh] = entries.try_emplace(key_of(words.front()));
    // Two values for one name leave it without any.
    std::vector<double> numbers;
    for (size_t word = 1; word < words.size(); ++word) numbers.push_back(number_or_nan(words[word]));
    entry->second = fresh || entry->second == numbers ? numbers : std::vector<double>{NAN};
  }
  return entries;
}

}  // namespace

CalibrationEntries read_calibration_entries(const std::filesystem::path& path) {
  const FileBytes file = map_file(path);
  return within(path.string(), [&] {
    require(file.bytes.size() <= limits::kDescriptionBytes, "too large for a calibration");
    const std::string extension = extension_of(path);
    if (extension == ".xml") return read_xml(std::string(file.text()));
    if (extension == ".yml" || extension == ".yaml" || extension == ".json") return read_yaml(std::string(file.text()));
    return read_plain(file.text());
  });
}

}  // namespace tercel::perception
