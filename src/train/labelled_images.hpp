#pragma once

#include <array>
#include <filesystem>
#include <list>
#include <string>
#include <vector>

#include "eval/classification.hpp"
#include "train/task.hpp"

namespace tercel::train {

/// A classifier's examples, from IDX files or from a folder for each class.
class LabelledImages {
 public:
  struct Example {
    int label = 0;
    ImageView pixels;                             ///< From an IDX file...
    const std::filesystem::path* file = nullptr;  ///< ...or else this one.
  };

  explicit LabelledImages(const TaskOptions& options);

  [[nodiscard]] const std::vector<std::string>& labels() const { return labels_; }
  [[nodiscard]] const std::vector<Example>& of(Split split) const { return splits_.at(static_cast<size_t>(split)); }
  [[nodiscard]] bool are_photos() const { return arrays_.empty(); }

 private:
  std::vector<Example> read_idx(const std::filesystem::path& file, int64_t limit);
  std::vector<Example> read_folders(const std::filesystem::path& folder, int64_t limit);

  std::vector<std::string> labels_;
  std::array<std::vector<Example>, 3> splits_;
  std::list<eval::IdxDataset> arrays_;
  std::list<eval::Dataset> folders_;
};

}  // namespace tercel::train
