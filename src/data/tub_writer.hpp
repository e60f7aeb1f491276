#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace tercel::data {

/// Writes a tub of version 2. Whenever the writing stops, the catalogs that were completed form a valid tub.
class TubWriter {
 public:
  /// Throws unless the folder is new or empty. The records' times count from zero at `frame_rate`.
  TubWriter(std::filesystem::path folder, double frame_rate);

  void add(std::string_view jpeg, float steering, float throttle);
  /// Writes the last catalog.
  void finish();

 private:
  void write_catalog();

  std::filesystem::path folder_;
  double frame_rate_;
  int64_t count_ = 0;
  std::vector<std::string> catalogs_;
  std::vector<std::string> lines_;  ///< Of the catalog to come.
};

}  // namespace tercel::data
