#pragma once

#include "formats/model_builder.hpp"
#include "tasks/ancestry.hpp"
#include "tasks/detector_recipe.hpp"

namespace tercel::tasks {

/// The box and its objectness.
inline constexpr int kFieldsBeforeClasses = 5;

/// A recipe in the making.
struct Heads {
  const Model& model;
  Ancestry ancestry;
  DetectorRecipe& recipe;
  ModelBuilder build;

  [[nodiscard]] const Canvas& canvas() const { return recipe.input.conversion.canvas; }
  /// Whether `value` joins the boxes with sigmoids, and nothing else.
  [[nodiscard]] bool ends_in_scores(const std::string& value) const;

  std::string as_float(const TensorInfo& output);
  /// Adds a head, whose `table` is [anchors,rows,columns,fields].
  void add(std::string table, const HeadCoding& coding);

  /// How many columns at the end of each row are mask weights, keypoints or the angle.
  int64_t extra_columns();
  /// Hands those columns of a [1,1,boxes,columns] table to the host.
  void keep_extras(const std::string& table, int64_t columns);
};

// Each adds the heads of one layout of outputs, and the labels.
void add_darknet_heads(Heads& heads);
void add_yolox_heads(Heads& heads);
void add_yolov5_heads(Heads& heads);
void add_yolov8_head(Heads& heads);
void add_query_head(Heads& heads, Family family);
void add_finished_rows(Heads& heads, Family family);
void add_named_columns(Heads& heads, const std::vector<std::string>& columns);

}  // namespace tercel::tasks
