// Darknet's and YOLO's labels: a text file for each image, with a line "class cx cy w h" for each object.

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "eval/readers.hpp"
#include "media/image.hpp"

namespace tercel::eval {
namespace {

namespace fs = std::filesystem;

/// Calls `take(place, text)` for each line that is neither blank nor a comment.
template <typename Take>
void for_each_line(const fs::path& file, Take take) {
  if (fs::is_regular_file(file) && fs::is_empty(file)) return;
  const FileBytes bytes = map_file(file);
  for (const auto& [number, text] : within(file.string(), [&] { return lines_of(bytes.text()); })) {
    if (!text.starts_with('#')) take(fmt::format("{}:{}", file.string(), number), text);
  }
}

/// A path in a list is relative to the list, to a folder above it, or to where Darknet was run. Empty if it is missing.
fs::path resolve(std::string_view written, const fs::path& list) {
  std::string path(written);
  std::ranges::replace(path, '\\', '/');
  const fs::path beside = fs::absolute(list).parent_path();
  for (const fs::path& root :
       {list.parent_path(), beside.parent_path(), beside.parent_path().parent_path(), fs::path()}) {
    if (fs::exists(root / path)) return (root / path).lexically_normal();
  }
  return {};
}

/// a/labels/b for a/images/b. Empty if the folder is no such one.
fs::path labels_folder_of(const fs::path& folder) {
  const std::string path = folder.string() + '/';
  for (const std::string_view name : {"/images/", "/JPEGImages/"}) {
    const size_t at = path.rfind(name);
    if (at != std::string::npos) return path.substr(0, at) + "/labels/" + path.substr(at + name.size());
  }
  return {};
}

/// Finds each image's label file, whatever the case of its extension.
class LabelFiles {
 public:
  /// Empty for an image without one, which by custom shows no objects.
  fs::path claim(const fs::path& image) {
    const fs::path folder = fs::absolute(image).lexically_normal().parent_path();
    for (const fs::path& place : {labels_folder_of(folder), folder}) {
      const std::map<fs::path, fs::path>& files = files_in(place);
      if (const auto found = files.find(image.stem()); found != files.end())
        return *claimed_.insert(found->second).first;
    }
    return {};
  }

  [[nodiscard]] size_t claimed() const { return claimed_.size(); }

  /// Reports the files that hold labels, but that no image has claimed.
  void report_orphans(Faults& faults) const {
    for (const auto& [folder, files] : folders_) {
      for (const auto& [stem, file] : files) {
        if (claimed_.contains(file)) continue;
        std::string first;
        for_each_line(file, [&](const std::string& place, std::string_view text) {
          if (first.empty() && split(text, " \t").size() == 5 && std::isdigit(text.front()) != 0) first = place;
        });
        if (!first.empty()) faults.add(first + ": the image of these labels is missing");
      }
    }
  }

 private:
  const std::map<fs::path, fs::path>& files_in(const fs::path& folder) {
    const auto [entry, is_new] = folders_.try_emplace(folder);
    if (is_new && fs::is_directory(folder)) {
      for (const fs::path& file : fs::directory_iterator(folder)) {
        if (extension_of(file) == ".txt" && !file.filename().string().starts_with('.'))
          entry->second[file.stem()] = file;
      }
    }
    return entry->second;
  }

  std::map<fs::path, std::map<fs::path, fs::path>> folders_;
  std::set<fs::path> claimed_;
};

Truth parse_label(std::string_view line, size_t classes) {
  const std::vector<std::string_view> words = split(line, " \t");
  require(words.size() == 5, "expected `class cx cy w h` with spaces between, but the line has {} fields",
          words.size());
  std::array<double, 5> numbers{};
  std::ranges::transform(words, numbers.begin(), parse_number);
  const auto [category, x, y, width, height] = numbers;
  require(category >= 0 && category < static_cast<double>(classes) && category == std::floor(category),
          "unknown class {}; the classes run from 0 to {}", words.front(), classes - 1);
  require(std::max({x, y, width, height}) <= 2,
          "the box lies outside the image; its numbers are fractions, not pixels");
  return {static_cast<int>(category), {x - width / 2, y - height / 2, width, height}, width * height};
}

std::vector<Truth> read_labels(const fs::path& file, size_t classes, Faults& faults) {
  std::vector<Truth> truths;
  for_each_line(file, [&](const std::string& place, std::string_view text) {
    try {
      check_inside(truths.emplace_back(parse_label(text, classes)).box, 1, 1, place, faults);
    } catch (const Error& error) {
      faults.add(place + ": " + error.what());
    }
  });
  return truths;
}

std::vector<fs::path> read_list(const fs::path& list, Faults& faults) {
  std::vector<fs::path> images;
  for_each_line(list, [&](const std::string& place, std::string_view text) {
    const fs::path image = resolve(text, list);
    if (!image.empty()) return images.push_back(image);
    faults.add(fmt::format("{}: the image {:.200} is missing", place, text));
  });
  return images;
}

/// The files that a .data file's `valid` and `names` point to.
std::map<std::string, fs::path> read_data_file(const fs::path& file) {
  std::map<std::string, fs::path> files;
  for_each_line(file, [&](const std::string& place, std::string_view text) {
    const size_t equals = text.find('=');
    const std::string key(trimmed(text.substr(0, equals)));
    if (equals == std::string_view::npos || (key != "valid" && key != "names")) return;
    const std::string_view path = trimmed(text.substr(equals + 1));
    require(!(files[key] = resolve(path, file)).empty(), "{}: {} is missing", place, path);
  });
  require(files.contains("valid"), "{}: no line `valid = FILE` names the list of images", file.string());
  return files;
}

/// COCO's images are named by their ids, with zeros before them.
std::string id_of(const fs::path& image) {
  std::string stem = image.stem().string();
  if (stem.find_first_not_of("0123456789") != std::string::npos) return stem;
  return stem.substr(std::min(stem.find_first_not_of('0'), stem.size() - 1));
}

}  // namespace

Dataset read_yolo(const fs::path& path, const DatasetOptions& options) {
  const bool folder = fs::is_directory(path);
  const std::string extension = extension_of(path);
  require(fs::exists(path), "{}: No such file or directory", path.string());
  require(folder || extension == ".data" || extension == ".txt" || extension == ".list",
          "{}: a detector's data set is a COCO .json, a folder, a .txt list of images or a .data file", path.string());

  std::map<std::string, fs::path> files{{"valid", path}};
  if (extension == ".data" && !folder) files = read_data_file(path);
  if (folder && fs::exists(path / "classes.txt")) files["names"] = path / "classes.txt";
  const std::vector<std::string> names = files.contains("names") ? read_lines(files["names"]) : options.labels;
  require(!names.empty(), "{}: the classes are unknown; name them with --labels", path.string());

  Dataset dataset{.file = files["valid"], .fractions = true};
  for (const std::string& name : names) dataset.categories.push_back({std::ssize(dataset.categories), name});
  Faults faults;
  LabelFiles labels;
  for (const fs::path& image : folder ? images_below(path) : read_list(files["valid"], faults)) {
    const fs::path file = labels.claim(image);
    dataset.samples.push_back(
        {id_of(image), image, file.empty() ? std::vector<Truth>() : read_labels(file, names.size(), faults)});
  }
  if (folder) labels.report_orphans(faults);
  faults.settle(path);
  require(!dataset.samples.empty(), "{}: no images", path.string());
  require(labels.claimed() > 0,
          "{}: no labels; each image's .txt belongs beside it, or under labels/ if it is under images/", path.string());
  if (const size_t bare = dataset.samples.size() - labels.claimed(); bare > 0) {
    log::info("{} of the images have no label file, and count as showing no objects", bare);
  }
  return dataset;
}

}  // namespace tercel::eval
