// Exports that need no NMS after them: they have it inside, or were trained to do without.

#include <algorithm>

#include "base/fail.hpp"
#include "base/numbers.hpp"
#include "base/text.hpp"
#include "model/settings.hpp"
#include "tasks/heads.hpp"
#include "tasks/labels.hpp"

namespace tercel::tasks {
namespace {

/// A box, its score and its class.
constexpr int64_t kFinishedFields = 6;

void add_unsuppressed(Heads& heads, std::string table, const HeadCoding& coding) {
  heads.add(std::move(table), coding);
  heads.recipe.boxes.selection.overlap = Overlap::None;
}

/// Boxes as fractions of the network's input.
HeadCoding fractions(const Heads& heads) {
  return {.stride_x = static_cast<float>(heads.canvas().width), .stride_y = static_cast<float>(heads.canvas().height)};
}

/// Finished rows do not show the number of classes, but the convolutions before them may.
void label_finished_rows(Heads& heads) {
  heads.recipe.labels = stated_labels(heads.model);
  if (!heads.recipe.labels.empty()) return;
  const std::set<int64_t> filters = heads.ancestry.tail_of(heads.model.body.outputs.front().name).filter_counts;
  if (filters.contains(kCocoClasses) || filters.contains(3 * (kFieldsBeforeClasses + kCocoClasses))) {
    heads.recipe.labels = labels_for(heads.model, kCocoClasses);
  }
}

/// Gives constant values to the inputs that DETR's and RT-DETR's exports have besides the image.
void feed_other_inputs(Heads& heads) {
  const int64_t width = heads.canvas().width;
  const int64_t height = heads.canvas().height;
  for (const TensorInfo& input : heads.model.body.inputs) {
    if (input.name == "orig_target_sizes") {
      heads.recipe.ending.constants[input.name] = make_tensor<int64_t>({1, 2}, {width, height}, input.type);
    } else if (input.name == "pixel_mask" && input.shape.size() == 3) {
      const Shape shape = std::ranges::min(input.shape) > 0 ? input.shape : Shape{1, height, width};
      heads.recipe.ending.constants[input.name] =
          make_tensor(shape, std::vector<uint8_t>(element_count(shape), 1), input.type);
    }
  }
}

}  // namespace

void add_query_head(Heads& heads, Family family) {
  // The exporters disagree on the order.
  const std::vector<TensorInfo>& outputs = heads.model.body.outputs;
  const bool boxes_first = outputs[0].name == "pred_boxes" || outputs[0].name == "dets";
  const TensorInfo& boxes = outputs[boxes_first ? 0 : 1];
  const TensorInfo& logits = outputs[boxes_first ? 1 : 0];
  require(boxes.shape.size() == 3 && boxes.shape[2] == 4 && logits.shape.size() == 3 && logits.shape[2] > 0,
          "this family gives logits and boxes for each query, but the outputs are {} and {}", to_string(logits.shape),
          to_string(boxes.shape));

  // DETR's last class means "no object".
  const bool softmax = family == Family::Detr;
  HeadCoding coding = fractions(heads);
  coding.classes = static_cast<int>(logits.shape[2]) - (softmax ? 1 : 0);
  const std::string scores = heads.build.add(softmax ? "Softmax" : "Sigmoid", {heads.as_float(logits)});
  const std::string rows = heads.build.concat({heads.as_float(boxes), scores}, 2);
  add_unsuppressed(heads, heads.build.reshape(rows, {1, 1, -1, 4 + logits.shape[2]}), coding);
  heads.recipe.labels = labels_for(heads.model, coding.classes);
  feed_other_inputs(heads);
}

void add_finished_rows(Heads& heads, Family family) {
  const TensorInfo& output = heads.model.body.outputs.front();
  const int64_t columns = output.shape.empty() ? 0 : output.shape.back();
  const std::string table = heads.build.reshape(heads.as_float(output), {1, 1, -1, columns});

  HeadCoding coding = family == Family::Yolov10 ? HeadCoding{} : fractions(heads);
  // Ultralytics' older exports of RT-DETR end in a score for each class.
  if (family != Family::Yolov10 && (columns > kFinishedFields || heads.ends_in_scores(output.name))) {
    coding.classes = static_cast<int>(columns) - 4;
    heads.recipe.labels = labels_for(heads.model, coding.classes);
    return add_unsuppressed(heads, table, coding);
  }

  require(columns == kFinishedFields + heads.extra_columns(),
          "this family and task give rows of {} columns, but the output {} is {}; --task or --columns may settle it",
          kFinishedFields + heads.extra_columns(), output.name, to_string(output.shape));
  if (family == Family::Yolov10 && heads.recipe.task != Task::Oriented) coding.coding = BoxCoding::Corners;
  coding.label_column = kFinishedFields - 1;
  add_unsuppressed(heads, table, coding);
  heads.keep_extras(table, columns);
  label_finished_rows(heads);
}

void add_named_columns(Heads& heads, const std::vector<std::string>& columns) {
  std::vector<std::string> parts;
  int64_t width = 0;
  for (const TensorInfo& output : heads.model.body.outputs) {
    if (output.name.starts_with("num_det")) continue;
    // [1,K] holds a number for each box, whereas [K,n] and [1,K,n] hold n.
    const Shape& shape = output.shape;
    const bool one_column =
        shape.size() < 2 || (shape.size() == 2 && shape[0] == 1 && width + shape[1] != std::ssize(columns));
    const int64_t count = one_column ? 1 : shape.back();
    parts.push_back(heads.build.reshape(heads.as_float(output), {1, 1, -1, count}));
    width += count;
  }
  require(width == std::ssize(columns), "{} columns are named, but the outputs have {}", columns.size(), width);

  const bool corners = std::ranges::find(columns, "x1") != columns.end();
  const std::string table = heads.build.concat(parts, 3);
  std::vector<std::string> ordered;
  for (const std::string_view name : split(corners ? "x1 y1 x2 y2 score class" : "cx cy w h score class", " ")) {
    const int64_t column = std::ranges::find(columns, name) - columns.begin();
    require(column < width, "no column is named {}; name x1,y1,x2,y2 or cx,cy,w,h, and score and class", name);
    ordered.push_back(heads.build.slice(table, 3, column, column + 1));
  }
  add_unsuppressed(heads, heads.build.concat(ordered, 3),
                   {.coding = corners ? BoxCoding::Corners : BoxCoding::Centre, .label_column = kFinishedFields - 1});
  label_finished_rows(heads);
  feed_other_inputs(heads);
}

}  // namespace tercel::tasks
