#include "tasks/labels.hpp"

#include "base/fail.hpp"
#include "base/text.hpp"
#include "model/settings.hpp"

namespace tercel::tasks {
namespace {

constexpr std::string_view kUnused = "-";
// By category id.
constexpr std::string_view kCocoNames =
    "-,person,bicycle,car,motorcycle,airplane,bus,train,truck,boat,traffic light,fire hydrant,-,stop sign,"
    "parking meter,bench,bird,cat,dog,horse,sheep,cow,elephant,bear,zebra,giraffe,-,backpack,umbrella,-,-,handbag,"
    "tie,suitcase,frisbee,skis,snowboard,sports ball,kite,baseball bat,baseball glove,skateboard,surfboard,"
    "tennis racket,bottle,-,wine glass,cup,fork,knife,spoon,bowl,banana,apple,sandwich,orange,broccoli,carrot,"
    "hot dog,pizza,donut,cake,chair,couch,potted plant,bed,-,dining table,-,-,toilet,-,tv,laptop,mouse,remote,"
    "keyboard,cell phone,microwave,oven,toaster,sink,refrigerator,-,book,clock,vase,scissors,teddy bear,"
    "hair drier,toothbrush";

/// The strings of a Python literal such as {0: 'cat', 1: "bee's nest"} or ['cat', 'dog'].
std::vector<std::string> python_strings(std::string_view literal) {
  std::vector<std::string> strings;
  char quote = 0;
  for (size_t at = 0; at < literal.size(); ++at) {
    const char c = literal[at];
    if (quote == 0 && (c == '\'' || c == '"')) {
      quote = c;
      strings.emplace_back();
    } else if (c == quote) {
      quote = 0;
    } else if (quote != 0) {
      strings.back() += c == '\\' && at + 1 < literal.size() ? literal[++at] : c;
    }
  }
  return strings;
}

}  // namespace

std::vector<std::string> stated_labels(const Model& model) {
  const std::optional<std::string> text = setting(model, "labels");
  if (!text) return python_strings(metadata(model, "names").value_or(""));
  std::vector<std::string> labels;
  for (const Line& line : lines_of(*text)) labels.emplace_back(line.text);
  return labels;
}

std::vector<std::string> labels_for(const Model& model, int64_t classes) {
  std::vector<std::string> labels = stated_labels(model);
  if (!labels.empty()) {
    require(std::ssize(labels) == classes, "the model has {} classes, but there are {} labels", classes, labels.size());
    return labels;
  }
  std::vector<std::string_view> coco = split(kCocoNames, ",");
  if (classes == kCocoClasses) std::erase(coco, kUnused);
  for (int64_t id = 0; id < classes; ++id) {
    labels.push_back(std::ssize(coco) == classes && coco[id] != kUnused ? std::string(coco[id]) : std::to_string(id));
  }
  return labels;
}

std::vector<int> coco_category_ids() {
  const std::vector<std::string_view> names = split(kCocoNames, ",");
  std::vector<int> ids;
  for (int id = 0; id < std::ssize(names); ++id) {
    if (names[id] != kUnused) ids.push_back(id);
  }
  return ids;
}

}  // namespace tercel::tasks
