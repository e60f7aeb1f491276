#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "command.hpp"
#include "eval/results.hpp"
#include "media/image.hpp"
#include "model_options.hpp"
#include "report/document.hpp"
#include "tile_options.hpp"

namespace tercel::cli {

struct Score {
  report::Document document;
  eval::Results results;  ///< A detector's.

  /// The headline figure: "map", "accuracy", or an error such as "epe".
  [[nodiscard]] const std::string& metric() const { return document.figures.front().first; }
  [[nodiscard]] double value() const { return std::get<double>(document.figures.front().second); }
};

/// DATASET and its options, for the commands that measure accuracy.
class Scoring {
 public:
  /// These options, then the command's `own`.
  std::vector<Option> before(std::vector<Option> own, bool dataset_required = true);

  /// Call it before loading: it sets a detector up as published figures are measured. `outputs` are the files that the
  /// command will write, none of which may be the data set's.
  void prepare(ModelOptions& model, std::vector<std::filesystem::path> outputs);

  /// Empty if none was given.
  [[nodiscard]] const std::string& path() const { return path_; }
  /// A detector's data set, once something has been scored on it.
  [[nodiscard]] const eval::Dataset& dataset() const { return dataset_.value(); }

  /// Up to `count` of its images, once something has been scored on it.
  [[nodiscard]] std::vector<media::Image> examples(size_t count) const;
  [[nodiscard]] double working_threshold() const { return working_threshold_; }
  /// What a detector finds in one image, with the options given here.
  [[nodiscard]] std::vector<eval::Prediction> detect(const LoadedModel& model, const ImageView& image) const;

  /// May be called for several models of the same classes.
  Score score(const LoadedModel& model);
  /// `file` has detections in COCO's results format.
  Score score_saved(const std::filesystem::path& file, std::vector<std::string> labels);

 private:
  void read_dataset(std::vector<std::string> labels, bool needs_images);

  std::string path_;
  std::string images_;
  TileOptions tiles_;
  int limit_ = 0;
  double threshold_ = 0.001;
  double iou_ = 0.65;
  double working_threshold_ = 0.25;
  std::vector<std::filesystem::path> outputs_;
  std::optional<eval::Dataset> dataset_;
  bool of_flow_ = false;
};

}  // namespace tercel::cli
