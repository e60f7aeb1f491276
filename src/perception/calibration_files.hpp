#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace tercel::perception {

/// The numbers under each name, matrices row by row. Names are in lower case and without underscores.
/// A fisheye's file has the entry "fisheye".
using CalibrationEntries = std::map<std::string, std::vector<double>, std::less<>>;

/// YAML or JSON, OpenCV's XML, or else lines of a name and numbers.
CalibrationEntries read_calibration_entries(const std::filesystem::path& path);

}  // namespace tercel::perception
