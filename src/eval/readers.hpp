#pragma once

#include <string>
#include <vector>

#include "eval/dataset.hpp"

namespace tercel::eval {

/// Gathers a data set's faults, so that its owner can mend them all at once. Each starts with its file and line.
class Faults {
 public:
  void add(std::string fault);
  /// Of something that can still be scored.
  void warn(const std::string& fault);
  /// Throws if any were added.
  void settle(const std::filesystem::path& dataset) const;

 private:
  static constexpr size_t kMostShown = 20;

  std::vector<std::string> faults_;
  size_t warnings_ = 0;
};

/// Checks that a box lies in a `width` x `height` image. One that only reaches over the edge earns a warning.
void check_inside(const Bounds& box, double width, double height, const std::string& place, Faults& faults);

Dataset read_coco(const std::filesystem::path& file, const DatasetOptions& options);
Dataset read_yolo(const std::filesystem::path& path, const DatasetOptions& options);

/// The images in a folder and below it, in order.
std::vector<std::filesystem::path> images_below(const std::filesystem::path& folder);

}  // namespace tercel::eval
