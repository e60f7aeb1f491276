#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

/// Tubs are Donkey Car's recordings: a camera frame, steering and throttle for each moment.
namespace tercel::data {

struct TubRecord {
  std::filesystem::path image;
  float steering = 0;  ///< From -1, left, to 1, right.
  float throttle = 0;
};

struct Tub {
  std::vector<TubRecord> records;  ///< In driving order, without those counted below.
  int64_t deleted = 0;
  int64_t torn = 0;        ///< Not JSON, as when the power failed while it was written.
  int64_t missing = 0;     ///< Its image is absent or empty.
  int64_t unlabelled = 0;  ///< It has no steering or no throttle.
};

/// Whether a folder looks like a tub of either version.
bool is_tub(const std::filesystem::path& folder);

/// Warns of the records that are damaged, and throws if none is left. The images are not opened.
Tub read_tub(const std::filesystem::path& folder);

}  // namespace tercel::data
