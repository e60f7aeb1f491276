#pragma once

#include <span>
#include <vector>

#include "eval/confusion.hpp"
#include "eval/dataset.hpp"
#include "tercel/image.hpp"

namespace tercel::eval {

/// A folder for each class, with its images in it. Each sample has one truth, without a box.
Dataset read_class_folders(const std::filesystem::path& folder);

/// Grey images and their classes in MNIST's format, compressed or not.
class IdxDataset {
 public:
  /// The file of images that `path` is or holds (of a training and a test set, the latter). Empty if there is none.
  static std::filesystem::path find(const std::filesystem::path& path);

  /// The labels are in the file beside it that has "labels-idx1" for "images-idx3".
  IdxDataset(const std::filesystem::path& images, size_t classes);

  [[nodiscard]] int64_t size() const { return std::ssize(labels_.bytes); }
  [[nodiscard]] ImageView image(int64_t index) const;
  [[nodiscard]] int label(int64_t index) const { return labels_.bytes.at(index); }

 private:
  struct Array {
    std::vector<int64_t> shape;
    std::vector<uint8_t> bytes;
  };
  static Array read(const std::filesystem::path& file, uint8_t rank);

  Array images_;
  Array labels_;
};

class ClassificationScore {
 public:
  static constexpr int kTop = 5;

  explicit ClassificationScore(std::vector<std::string> labels) : labels_(std::move(labels)) {}

  /// `best` holds the model's first kTop classes.
  void add(int truth, std::span<const int> best);
  [[nodiscard]] report::Document summarise() const;

 private:
  std::vector<std::string> labels_;
  Confusion confusion_;
  int64_t images_ = 0;
  int64_t within_top_ = 0;
};

}  // namespace tercel::eval
