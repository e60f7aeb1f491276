#include "eval/dataset.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <span>

#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "eval/readers.hpp"
#include "media/image.hpp"

namespace tercel::eval {
namespace {

namespace fs = std::filesystem;

/// Where COCO and the labelling tools put their annotations.
std::vector<std::string> coco_files_in(const fs::path& folder) {
  std::vector<std::string> files;
  for (const fs::path& place : {folder, folder / "annotations"}) {
    if (!fs::is_directory(place)) continue;
    for (const fs::path& file : fs::directory_iterator(place)) {
      const std::string name = file.filename().string();
      const bool annotations = name.starts_with("instances") || name.contains("annotations");
      if (annotations && extension_of(file) == ".json") files.push_back(file.string());
    }
  }
  return files;
}

}  // namespace

void Faults::add(std::string fault) { faults_.push_back(std::move(fault)); }

void Faults::warn(const std::string& fault) {
  if (++warnings_ <= kMostShown) log::warning("{}", fault);
}

void Faults::settle(const fs::path& dataset) const {
  if (warnings_ > kMostShown) log::warning("and {} more like those", warnings_ - kMostShown);
  if (faults_.size() == 1) fail("{}", faults_.front());
  require(faults_.empty(), "{} has {} faults:\n  {}{}", dataset.string(), faults_.size(),
          join(std::span(faults_).first(std::min(faults_.size(), kMostShown)), "\n  "),
          faults_.size() > kMostShown ? "\n  ..." : "");
}

void check_inside(const Bounds& box, double width, double height, const std::string& place, Faults& faults) {
  const auto inside = [&](double x, double y) {
    constexpr double kRounding = 0.01;
    return std::abs(x / width - 0.5) <= 0.5 + kRounding && std::abs(y / height - 0.5) <= 0.5 + kRounding;
  };
  if (box.width < 0 || box.height < 0) {
    faults.add(place + ": the box has a negative size");
  } else if (!inside(box.left + box.width / 2, box.top + box.height / 2)) {
    faults.add(place + ": the box lies outside the image");
  } else if (!inside(box.left, box.top) || !inside(box.left + box.width, box.top + box.height)) {
    faults.warn(place + ": the box reaches outside the image");
  }
}

std::vector<fs::path> images_below(const fs::path& folder) {
  std::vector<fs::path> images;
  for (auto entry = fs::recursive_directory_iterator(folder, fs::directory_options::follow_directory_symlink);
       entry != end(entry); ++entry) {
    if (entry->path().filename().string().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (media::has_image_extension(*entry)) {
      images.push_back(*entry);
    }
  }
  std::ranges::sort(images);
  return images;
}

Dataset read_dataset(const fs::path& path, const DatasetOptions& options) {
  if (!fs::is_directory(path))
    return extension_of(path) == ".json" ? read_coco(path, options) : read_yolo(path, options);
  const std::vector<std::string> files = coco_files_in(path);
  require(files.size() <= 1, "{} holds several data sets; name one of {}", path.string(), join(files, ", "));
  return files.empty() ? read_yolo(path, options) : read_coco(files.front(), options);
}

std::vector<int> match_categories(const std::vector<std::string>& labels, const Dataset& dataset) {
  const std::vector<Category>& categories = dataset.categories;
  std::map<std::string_view, int> by_name;
  for (int index = 0; index < std::ssize(categories); ++index) by_name.emplace(categories[index].name, index);

  std::vector<int> matches(labels.size(), -1);
  std::vector<bool> matched(categories.size());
  bool reordered = false;
  for (int index = 0; index < std::ssize(labels); ++index) {
    const auto found = by_name.find(labels[index]);
    if (found == by_name.end()) continue;
    matches[index] = found->second;
    matched[found->second] = true;
    reordered = reordered || found->second != index;
  }
  // As many classes as categories, in an order that no name contradicts, may be spelled differently.
  if (labels.size() == categories.size() && !reordered) {
    std::iota(matches.begin(), matches.end(), 0);
    return matches;
  }
  for (const Sample& sample : dataset.samples) {
    for (const Truth& truth : sample.truths) {
      if (matched[truth.category]) continue;
      fail("the data set's class `{}` is not among the model's {}; --labels gives the model's classes their names",
           categories[truth.category].name, labels.size());
    }
  }
  return matches;
}

}  // namespace tercel::eval
