#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "command.hpp"
#include "model_options.hpp"
#include "tercel/perception_loop.hpp"
#include "tile_options.hpp"

namespace tercel::cli {

/// The options that each of `track`'s models may have for itself.
class TrackedModel {
 public:
  /// MODEL is the first.
  std::vector<Option> options();

  [[nodiscard]] const std::string& path() const { return model_.path(); }
  [[nodiscard]] const std::string& detections() const { return detections_; }
  /// The files that it reads, its detections aside.
  [[nodiscard]] std::vector<std::filesystem::path> inputs();
  /// Without the detector, which takes time to load.
  [[nodiscard]] PerceptionModel describe() const;
  void load(PerceptionModel& model);

  std::string name;

 private:
  ModelOptions model_;
  TileOptions tiles_;
  std::string detections_;
  std::vector<std::string> classes_;
  PerceptionModel setup_{.max_distance = 0};
};

/// The options that each camera may have for itself.
class TrackedCamera {
 public:
  /// INPUT is the first.
  std::vector<Option> options();

  [[nodiscard]] const std::vector<std::string>& calibration_files() const { return calibration_files_; }
  [[nodiscard]] LoopCamera describe() const;

  std::string name;
  std::vector<std::string> inputs;

 private:
  [[nodiscard]] std::optional<Calibration> calibration() const;

  LoopCamera setup_;
  std::string pace_;
  double skew_ms_ = 0;
  std::vector<std::string> calibration_files_;
  CalibrationOptions calibration_;
  std::vector<std::string> intrinsics_;
  int disparities_ = 0;
  std::vector<std::string> heights_;
  std::vector<std::string> region_;
};

}  // namespace tercel::cli
