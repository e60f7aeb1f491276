#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "command.hpp"
#include "tasks/classifier_recipe.hpp"
#include "tasks/detector_recipe.hpp"
#include "tercel/engine.hpp"

namespace tercel::cli {

/// A model on the device that the user chose.
struct LoadedModel {
  Engine engine;    ///< What runs.
  Engine original;  ///< What tasks recognise. It is `engine` too, except with --device opencv.
  std::string path;

  [[nodiscard]] bool is_classifier() const;
  [[nodiscard]] tasks::ClassifierRecipe classifier_recipe() const;
  [[nodiscard]] tasks::DetectorRecipe detector_recipe() const;
};

/// The options of every command that opens a model.
class ModelOptions {
 public:
  /// MODEL, then the command's `own` options, then the device's and, for a command that may see frames, the task's.
  std::vector<Option> around(std::vector<Option> own, bool task_settings = true);

  [[nodiscard]] const std::string& path() const { return path_; }
  /// Those in the names file, if there is one.
  [[nodiscard]] std::vector<std::string> labels() const;
  [[nodiscard]] BuildOptions build_options() const;
  [[nodiscard]] LoadedModel load() const;
  /// The same with another device and precision and, unless `path` is empty, another model.
  [[nodiscard]] ModelOptions variant(const std::string& device, const std::string& precision,
                                     const std::string& path) const;

  /// Gives a task setting a value, unless the user has.
  void prefer(const std::string& key, const std::string& value);

 private:
  [[nodiscard]] std::filesystem::path darknet_weights() const;

  std::string path_;
  BuildOptions options_;
  std::string calibration_;
  std::string weights_;
  std::string labels_;
  std::vector<std::string> shapes_;
  std::vector<std::string> assignments_;
  std::map<std::string, std::string> settings_;
};

}  // namespace tercel::cli
