#include "train/labelled_images.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/fail.hpp"

namespace tercel::train {
namespace {

namespace fs = std::filesystem;

/// The training images' IDX file that `path` is or holds; empty if there is none.
fs::path find_training_idx(const fs::path& path) {
  if (!fs::is_directory(path)) return eval::IdxDataset::find(path);
  std::set<fs::path> files;
  for (const fs::path& file : fs::directory_iterator(path)) {
    if (!fs::is_directory(file) && !eval::IdxDataset::find(file).empty()) files.insert(file);
  }
  const auto named =
      std::ranges::find_if(files, [](const fs::path& file) { return file.filename().string().contains("train"); });
  return named != files.end() ? *named : files.empty() ? fs::path() : *files.begin();
}

}  // namespace

LabelledImages::LabelledImages(const TaskOptions& options) {
  require(options.data.size() <= 2, "a classifier takes one data set to learn from, and perhaps one to be tested on");
  for (const fs::path& path : options.data) require(fs::exists(path), "{}: no such file or folder", path.string());
  auto& [training, validation, test] = splits_;
  const fs::path& path = options.data.front();
  const fs::path idx = find_training_idx(path);
  const bool divided = idx.empty() && fs::is_directory(path / "train");
  std::vector<Example> all =
      idx.empty() ? read_folders(divided ? path / "train" : path, options.limit) : read_idx(idx, options.limit);

  const fs::path test_path = options.data.size() == 2 ? options.data.back() : divided ? path / "test" : path;
  const fs::path test_idx = eval::IdxDataset::find(test_path);
  // "x-idx3-ubyte" and "x-idx3-ubyte.gz" are one set.
  if (!test_idx.empty() && !idx.string().starts_with(test_idx.string()) &&
      !test_idx.string().starts_with(idx.string() + ".gz")) {
    test = read_idx(test_idx, 0);
  } else if (test_path != path && fs::is_directory(test_path)) {
    test = read_folders(test_path, 0);
  }
  for (const char* name : {"val", "valid", "validation"}) {
    if (divided && validation.empty() && fs::is_directory(path / name)) validation = read_folders(path / name, 0);
  }

  // The last of each class are held out, since images that are numbered in a row are often alike.
  const double share = options.validation >= 0 ? options.validation
                       : !validation.empty()   ? 0
                       : idx.empty()           ? 0.15
                                               : 0.05;
  std::vector<int64_t> to_train(labels_.size());
  for (const Example& example : all) ++to_train[example.label];
  for (int64_t& count : to_train) count -= std::lround(share * static_cast<double>(count));
  for (const Example& example : all) (to_train[example.label]-- > 0 ? training : validation).push_back(example);
}

std::vector<LabelledImages::Example> LabelledImages::read_idx(const fs::path& file, int64_t limit) {
  const bool first = labels_.empty();
  const eval::IdxDataset& array = arrays_.emplace_back(file, first ? 256 : labels_.size());
  std::vector<Example> examples;
  for (int64_t i = 0; i < array.size(); ++i) {
    if (limit == 0 || i < limit) examples.push_back({array.label(i), array.image(i)});
    while (first && std::ssize(labels_) <= array.label(i)) labels_.push_back(std::to_string(labels_.size()));
  }
  return examples;
}

std::vector<LabelledImages::Example> LabelledImages::read_folders(const fs::path& folder, int64_t limit) {
  const eval::Dataset& dataset = folders_.emplace_back(eval::read_class_folders(folder));
  if (labels_.empty()) std::ranges::transform(dataset.categories, std::back_inserter(labels_), &eval::Category::name);
  std::vector<Example> examples;
  std::vector<int64_t> taken(labels_.size());
  for (const eval::Sample& sample : dataset.samples) {
    const std::string& name = dataset.categories[sample.truths.front().category].name;
    const auto label = static_cast<int>(std::ranges::find(labels_, name) - labels_.begin());
    require(label < std::ssize(labels_), "{}: no training image has the class {}", folder.string(), name);
    if (limit == 0 || taken[label]++ < ceil_div(limit, std::ssize(labels_)))
      examples.push_back({label, {}, &sample.image});
  }
  return examples;
}

}  // namespace tercel::train
