// Exports that give a box for every cell of their grids, and leave NMS to the caller.

#include <algorithm>

#include "base/fail.hpp"
#include "model/settings.hpp"
#include "tasks/heads.hpp"
#include "tasks/labels.hpp"

namespace tercel::tasks {
namespace {

constexpr int kBoxFields = 4;

const TensorInfo& table_output(const Heads& heads) {
  const TensorInfo& output = heads.model.body.outputs.front();
  require(output.shape.size() == 3 && std::ranges::min(output.shape) > 0,
          "this family gives a table of boxes, but the output {} is {}", output.name, to_string(output.shape));
  return output;
}

/// For rows of a box, perhaps its objectness, the classes and the task's extras. Also sets the labels.
HeadCoding scored_rows(Heads& heads, int64_t columns, bool objectness) {
  const int first = objectness ? kFieldsBeforeClasses : kBoxFields;
  const int64_t classes = columns - first - heads.extra_columns();
  require(classes > 0, "the output's {} columns leave no room for classes", columns);
  heads.recipe.labels = labels_for(heads.model, classes);
  return {
      .objectness_column = objectness ? kBoxFields : -1, .score_column = first, .classes = static_cast<int>(classes)};
}

void add_decoded(Heads& heads, const std::string& rows, int64_t columns, bool objectness) {
  const std::string table = heads.build.reshape(rows, {1, 1, -1, columns});
  heads.add(table, scored_rows(heads, columns, objectness));
  heads.keep_extras(table, columns);
}

/// Masks, keypoints and angles add columns that look like classes, so something has to show that there are none.
void require_clear_task(const Heads& heads, int64_t classes, bool graph_shows_scores) {
  const Model& model = heads.model;
  if (stated_task(model)) return;
  const bool prototypes = model.body.outputs.size() == 2 && model.body.outputs[1].shape.size() == 4;
  require(!prototypes && (graph_shows_scores || std::ssize(stated_labels(model)) == classes),
          "cannot tell whether the {} columns after each box are all classes, or include masks, keypoints or an "
          "angle; say which with --task detect, segment, pose or obb",
          classes);
}

/// [1,anchors,rows,columns,fields] for each level, straight from the convolutions.
void add_raw_yolov5_heads(Heads& heads) {
  const std::vector<TensorInfo>& outputs = heads.model.body.outputs;
  const std::vector<float> sizes = numbers_in("anchors", setting(heads.model, "anchors").value_or(""));
  const Shape& first = outputs.front().shape;
  const int64_t anchors = first[1];
  require(anchors <= HeadCoding::kMaxAnchors && std::ssize(sizes) == 2 * anchors * std::ssize(outputs),
          "the model's heads are raw, and their anchors are not in the file; give {} widths and heights in the order "
          "of the outputs, as in --anchors 10,13,16,30,...",
          anchors * std::ssize(outputs));
  auto size = sizes.begin();
  for (const TensorInfo& output : outputs) {
    const Shape& shape = output.shape;
    require(shape.size() == 5 && shape[1] == anchors && shape[4] == first[4], "the heads {} and {} do not match",
            to_string(first), to_string(shape));
    HeadCoding coding = scored_rows(heads, shape[4], true);
    coding.coding = BoxCoding::GridSquared;
    coding.scale_xy = 2;
    coding.stride_x = static_cast<float>(heads.canvas().width) / static_cast<float>(shape[3]);
    coding.stride_y = static_cast<float>(heads.canvas().height) / static_cast<float>(shape[2]);
    coding.box_logits = coding.objectness_logits = !heads.ancestry.tail_of(output.name).operators.contains("Sigmoid");
    coding.class_squash = coding.box_logits ? Squash::Sigmoid : Squash::None;
    for (int anchor = 0; anchor < anchors; ++anchor) {
      coding.anchor_width[anchor] = *size++;
      coding.anchor_height[anchor] = *size++;
    }
    heads.add(heads.build.reshape(heads.as_float(output), {shape.begin() + 1, shape.end()}), coding);
  }
}

}  // namespace

void add_yolox_heads(Heads& heads) {
  const TensorInfo& output = table_output(heads);
  const int64_t fields = output.shape[2];
  const std::string table = heads.as_float(output);
  if (heads.ancestry.tail_of(output.name).operators.contains("Exp")) return add_decoded(heads, table, fields, true);

  const std::vector<int> strides = strides_for(heads.model, output.shape[1]);
  require(!strides.empty(), "{} boxes do not fit YOLOX's grids at this input size", output.shape[1]);
  HeadCoding coding = scored_rows(heads, fields, true);
  coding.coding = BoxCoding::GridExp;
  int64_t start = 0;
  for (const int stride : strides) {
    const int64_t rows = ceil_div(heads.canvas().height, stride);
    const int64_t columns = ceil_div(heads.canvas().width, stride);
    coding.stride_x = coding.stride_y = coding.anchor_width[0] = coding.anchor_height[0] = static_cast<float>(stride);
    const std::string level = heads.build.slice(table, 1, start, start + rows * columns);
    heads.add(heads.build.reshape(level, {1, rows, columns, fields}), coding);
    start += rows * columns;
  }
}

void add_yolov5_heads(Heads& heads) {
  if (heads.model.body.outputs.front().shape.size() == 5) return add_raw_yolov5_heads(heads);
  const TensorInfo& output = table_output(heads);
  // Its only other task is segmentation, which has a second output.
  const int64_t classes = output.shape[2] - kFieldsBeforeClasses;
  require_clear_task(heads, classes, true);
  add_decoded(heads, heads.as_float(output), output.shape[2], true);
}

void add_yolov8_head(Heads& heads) {
  const TensorInfo& output = table_output(heads);
  require_clear_task(heads, output.shape[1] - kBoxFields, heads.ends_in_scores(output.name));
  add_decoded(heads, heads.build.transpose(heads.as_float(output), {0, 2, 1}), output.shape[1], false);
}

}  // namespace tercel::tasks
