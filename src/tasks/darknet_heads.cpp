#include <nlohmann/json.hpp>

#include "base/fail.hpp"
#include "model/settings.hpp"
#include "tasks/heads.hpp"
#include "tasks/labels.hpp"

namespace tercel::tasks {
namespace {

using nlohmann::json;

/// Calls `use` with the importer's description of the heads.
template <typename Use>
auto with_description(const Model& model, Use use) {
  const std::optional<std::string> text = setting(model, "darknet");
  require(text.has_value(), "the darknet family is for models read from a .cfg");
  try {
    return use(json::parse(*text));
  } catch (const json::exception& error) {
    fail("the metadata tercel.darknet is damaged: {}", error.what());
  }
}

void add_head(Heads& heads, const json& head, const TensorInfo& output) {
  const auto anchors = head.at("anchors").get<std::vector<std::array<float, 2>>>();
  require(head.at("classes").is_number_integer(), "a head's number of classes is no whole number");
  const int classes = head.at("classes");
  const int64_t fields = kFieldsBeforeClasses + classes;
  require(anchors.size() <= HeadCoding::kMaxAnchors, "a head has {} anchors; the limit is {}", anchors.size(),
          HeadCoding::kMaxAnchors);
  require(output.shape.size() == 4 && classes > 0 && output.shape[1] == std::ssize(anchors) * fields,
          "the output {} is {}, which does not fit {} anchors and {} classes", output.name, to_string(output.shape),
          anchors.size(), classes);
  const int64_t rows = output.shape[2];
  const int64_t columns = output.shape[3];

  // With new_coords, the convolution before the head has applied the sigmoid already.
  const bool region = head.at("type") == "region";
  const bool logits = !head.value("new_coords", false);
  HeadCoding coding{.coding = logits ? BoxCoding::GridExp : BoxCoding::GridSquared,
                    .box_logits = logits,
                    .stride_x = static_cast<float>(heads.canvas().width) / static_cast<float>(columns),
                    .stride_y = static_cast<float>(heads.canvas().height) / static_cast<float>(rows),
                    .scale_xy = head.value("scale_x_y", 1.0F),
                    .objectness_column = 4,
                    .objectness_logits = logits,
                    .score_column = kFieldsBeforeClasses,
                    .classes = classes};
  if (region && head.value("softmax", false)) coding.class_squash = Squash::Softmax;
  if (!region && logits) coding.class_squash = Squash::Sigmoid;
  for (size_t index = 0; index < anchors.size(); ++index) {
    coding.anchor_width[index] = anchors[index][0] * (region ? coding.stride_x : 1);
    coding.anchor_height[index] = anchors[index][1] * (region ? coding.stride_y : 1);
  }

  const std::string planes = heads.build.reshape(heads.as_float(output), {std::ssize(anchors), fields, rows, columns});
  heads.add(heads.build.transpose(planes, {0, 2, 3, 1}), coding);
  heads.recipe.labels = labels_for(heads.model, std::max<int64_t>(classes, std::ssize(heads.recipe.labels)));
}

}  // namespace

bool darknet_has_heads(const Model& model) {
  return with_description(model, [](const json& description) { return !description.at("heads").empty(); });
}

bool darknet_letterboxes(const Model& model) {
  return with_description(model, [](const json& description) { return description.value("letter_box", false); });
}

void add_darknet_heads(Heads& heads) {
  with_description(heads.model, [&](const json& description) {
    const json& list = description.at("heads");
    const std::vector<TensorInfo>& outputs = heads.model.body.outputs;
    require(!list.empty(), "the model has no [yolo] or [region] layer; if it is a classifier, use `tercel classify`");
    require(list.size() == outputs.size(), "the model has {} outputs for {} heads", outputs.size(), list.size());
    for (size_t index = 0; index < outputs.size(); ++index) add_head(heads, list[index], outputs[index]);

    // greedynms is DIoU with the usual exponent, whatever beta_nms says.
    BoxSelection& selection = heads.recipe.boxes.selection;
    const std::string kind = description.value("nms_kind", "default");
    if (kind != "default") selection.overlap = Overlap::DistanceIou;
    if (kind == "diounms") selection.beta = description.value("beta_nms", selection.beta);
  });
}

}  // namespace tercel::tasks
