#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace tercel::eval {

/// In double precision, as COCO's own evaluation has it.
struct Bounds {
  double left = 0;
  double top = 0;
  double width = 0;
  double height = 0;

  [[nodiscard]] double area() const { return width * height; }
};

struct Truth {
  int category = 0;  ///< An index into the data set's categories.
  Bounds box;
  double area = 0;     ///< Of the object, which may fill only part of its box.
  bool crowd = false;  ///< Many objects in one box. Finding them is neither required nor punished.
};

struct Prediction {
  int category = 0;
  Bounds box;
  double score = 0;
};

struct Category {
  int64_t id = 0;
  std::string name;
};

struct Sample {
  std::string id;  ///< What a results file calls the image.
  std::filesystem::path image;
  std::vector<Truth> truths;
};

struct Dataset {
  std::filesystem::path file;
  std::vector<Category> categories;
  std::vector<Sample> samples;
  bool fractions = false;  ///< Whether the truths are in fractions of their image, rather than in pixels.
};

struct DatasetOptions {
  std::vector<std::string> labels;  ///< The categories of a data set that does not name its own.
  std::filesystem::path images;     ///< The folder of a COCO file's images; by default it is sought beside the file.
  bool needs_images = true;
};

/// Reads COCO's JSON, or YOLO's text labels from a folder, a list of images or a Darknet .data file.
/// Throws with all the faults that it finds.
Dataset read_dataset(const std::filesystem::path& path, const DatasetOptions& options);

/// For each of a model's classes, its place among the categories, or -1. They are matched by name, or else by order.
std::vector<int> match_categories(const std::vector<std::string>& labels, const Dataset& dataset);

}  // namespace tercel::eval
