#include "eval/classification.hpp"

#include <zlib.h>

#include <algorithm>
#include <array>
#include <memory>
#include <set>

#include "base/fail.hpp"
#include "eval/readers.hpp"
#include "tercel/tensor.hpp"

namespace tercel::eval {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kImages = "images";

bool names_idx_images(const fs::path& path) {
  const std::string name = path.filename().string();
  return name.contains("images-idx3") || name.contains("images.idx3");
}

}  // namespace

Dataset read_class_folders(const fs::path& folder) {
  require(fs::is_directory(folder),
          "{}: a classifier's data set is an IDX file, or a folder with a folder for each class", folder.string());
  Dataset dataset;
  for (const fs::path& image : images_below(folder)) {
    const fs::path relative = image.lexically_relative(folder);
    require(relative.has_parent_path(), "{}: this image is in no class's folder", image.string());
    const std::string name = relative.begin()->string();
    if (dataset.categories.empty() || dataset.categories.back().name != name)
      dataset.categories.push_back({.name = name});
    dataset.samples.push_back({.image = image, .truths = {{static_cast<int>(dataset.categories.size()) - 1}}});
  }
  require(!dataset.samples.empty(), "{}: no images", folder.string());
  return dataset;
}

fs::path IdxDataset::find(const fs::path& path) {
  if (!fs::is_directory(path)) return names_idx_images(path) ? path : "";
  std::set<fs::path> files;  // "t10k" and "test" come before "train".
  for (const fs::path& file : fs::directory_iterator(path)) {
    if (names_idx_images(file)) files.insert(file);
  }
  return files.empty() ? "" : *files.begin();
}

IdxDataset::IdxDataset(const fs::path& images, size_t classes) : images_(read(images, 3)) {
  std::string name = images.filename().string();
  name.replace(name.rfind(kImages), kImages.size(), "labels").replace(name.rfind("idx3"), 4, "idx1");
  const fs::path labels = images.parent_path() / name;
  labels_ = read(labels, 1);
  require(size() == images_.shape[0], "{} has {} labels for {} images", labels.string(), size(), images_.shape[0]);
  const int highest = std::ranges::max(labels_.bytes);
  require(std::cmp_less(highest, classes), "{} has the class {}, but the model has only {}", labels.string(), highest,
          classes);
}

IdxDataset::Array IdxDataset::read(const fs::path& file, uint8_t rank) {
  const std::unique_ptr<gzFile_s, decltype(&gzclose)> stream(gzopen(file.c_str(), "rb"), gzclose);
  require(stream != nullptr, "{}: {}", file.string(), std::generic_category().message(errno));
  const auto take = [&](std::span<uint8_t> bytes) {
    require(gzfread(bytes.data(), 1, bytes.size(), stream.get()) == bytes.size(), "{}: truncated or damaged",
            file.string());
  };
  constexpr uint8_t kUnsignedBytes = 8;
  std::array<uint8_t, 4> word{};
  take(word);
  require(word == std::array<uint8_t, 4>{0, 0, kUnsignedBytes, rank}, "{}: not an IDX file of bytes in {} dimensions",
          file.string(), rank);
  Array array;
  while (array.shape.size() < rank) {
    take(word);
    array.shape.push_back(int64_t{word[0]} << 24 | word[1] << 16 | word[2] << 8 | word[3]);
  }
  const auto size = static_cast<size_t>(within(file.string(), [&] { return element_count(array.shape); }));
  require(size > 0, "{}: holds nothing", file.string());
  // In pieces, so that a false header costs no memory.
  while (array.bytes.size() < size) {
    const size_t piece = std::min(size - array.bytes.size(), size_t{1} << 24);
    array.bytes.resize(array.bytes.size() + piece);
    take(std::span(array.bytes).last(piece));
  }
  return array;
}

ImageView IdxDataset::image(int64_t index) const {
  const int64_t height = images_.shape[1];
  const int64_t width = images_.shape[2];
  return {&images_.bytes.at(index * height * width), static_cast<int>(width), static_cast<int>(height), 0,
          PixelFormat::Grey};
}

void ClassificationScore::add(int truth, std::span<const int> best) {
  ++images_;
  ++confusion_[{truth, best.front()}];
  within_top_ += std::ranges::count(best, truth);
}

report::Document ClassificationScore::summarise() const {
  std::map<int, Counts> counts;
  int64_t right = 0;
  for (const auto& [pair, count] : confusion_) {
    if (pair.first == pair.second) {
      right += counts[pair.first].true_positives = count;
    } else {
      counts[pair.first].false_negatives += count;
      counts[pair.second].false_positives += count;
    }
  }
  report::Table classes{"classes", Counts::kColumns};
  classes.columns.insert(classes.columns.begin(), "label");
  for (const auto& [id, own] : counts) {
    classes.rows.push_back({labels_.at(id)});
    std::ranges::copy(own.cells(), std::back_inserter(classes.rows.back()));
  }
  const auto share = [&](int64_t count) { return static_cast<double>(count) / static_cast<double>(images_); };
  return {.figures = {{"accuracy", share(right)}, {"top5_accuracy", share(within_top_)}, {"images", images_}},
          .tables = {classes, confusion_table(confusion_, labels_)}};
}

}  // namespace tercel::eval
