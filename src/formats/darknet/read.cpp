#include <nlohmann/json.hpp>

#include "base/fail.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "formats/darknet/darknet.hpp"
#include "formats/darknet/network.hpp"

namespace tercel {
namespace darknet {
namespace {

using nlohmann::json;

/// The widths and heights of the anchors that a head predicts.
json anchors_of(const Section& head) {
  const int64_t count = head.positive("num");
  const std::vector<double> sizes = head.numbers("anchors");
  const auto anchor = [&](int64_t index) {
    require(index >= 0 && index < count, "the mask names anchor {}, but num is {}", index, count);
    require(2 * index + 1 < std::ssize(sizes), "anchors lists {} numbers, but num={} needs {}", sizes.size(), count,
            2 * count);
    return json::array({sizes[2 * index], sizes[2 * index + 1]});
  };
  json anchors = json::array();
  if (head.type == "yolo" && head.options.contains("mask")) {
    for (const int64_t index : head.integers("mask")) anchors.push_back(anchor(index));
  } else {
    for (int64_t index = 0; index < count; ++index) anchors.push_back(anchor(index));
  }
  return anchors;
}

json describe_head(const Section& head, const Image& input) {
  head.refuse({"tree", "background"});
  require(head.integer("coords", 4) == 4, "only coords=4 is supported");
  const int64_t classes = head.positive("classes", 20);
  const json anchors = anchors_of(head);
  const int64_t needed = static_cast<int64_t>(anchors.size()) * (5 + classes);
  require(input.channels == needed,
          "{} anchors with classes={} need filters={} in the layer before, which has {} channels", anchors.size(),
          classes, needed, input.channels);
  const bool yolo = head.type == "yolo";
  return {{"type", head.type},
          {"classes", classes},
          {"anchors", anchors},
          {"scale_x_y", yolo ? head.number("scale_x_y", 1) : 1},
          {"new_coords", yolo && head.flag("new_coords")},
          {"softmax", !yolo && head.flag("softmax")}};
}

std::string nms_kind_of(const Section& head) {
  std::string kind = head.text("nms_kind", "default");
  if (kind == "default" || kind == "greedynms" || kind == "diounms") return kind;
  log::warning("{}: the unknown nms_kind '{:.40}' is read as default, as Darknet reads it", head.place(), kind);
  return "default";
}

void add_output(Network& network, const std::string& name) {
  const Image& image = network.previous();
  network.builder.output(image.value,
                         {.name = name, .shape = {kOpenDimension, image.channels, kOpenDimension, kOpenDimension}});
}

}  // namespace
}  // namespace darknet

Model read_darknet(std::string_view cfg, const FileBytes& weights, const Settings& settings) {
  using namespace darknet;
  const std::vector<Section> sections = parse_cfg(cfg);
  Model model;
  Network network{ModelBuilder(model.body), Weights(weights)};
  if (const auto epsilon = settings.find("epsilon"); epsilon != settings.end()) {
    network.epsilon = static_cast<float>(within("the setting epsilon", [&] { return parse_number(epsilon->second); }));
    require(network.epsilon > 0, "the setting epsilon must be above 0");
  }
  json task{{"nms_kind", "default"}, {"beta_nms", 0.6}, {"heads", json::array()}};

  const Section& net = sections.front();
  within(net.place(), [&] {
    const Shape shape{1, net.positive("channels", 0), net.positive("height", 0), net.positive("width", 0)};
    element_count(shape);
    network.input = {network.builder.input({.name = "input", .shape = shape}), shape[1], shape[2], shape[3]};
    task["letter_box"] = net.flag("letter_box");
    require(sections.size() > 1, "no layers follow");
  });

  for (const Section& section : std::span(sections).subspan(1)) {
    const std::string name = fmt::format("{}{}", section.type, network.layers.size());
    network.builder.begin_layer(name);
    network.layers.push_back(within(section.place(), [&] {
      if (section.flag("dontload")) log::warning("{}: dontload leaves this layer's weights at zero", section.place());
      if (section.type != "yolo" && section.type != "region") {
        Image image = add_layer(network, section);
        element_count(image.shape());  // Holds the result to the limits.
        return image;
      }
      task["heads"].push_back(describe_head(section, network.previous()));
      task["nms_kind"] = nms_kind_of(section);  // The last head decides.
      task["beta_nms"] = section.number("beta_nms", 0.6);
      add_output(network, name);
      return Image();
    }));
  }
  network.weights.finish();
  if (model.body.outputs.empty()) add_output(network, "output");
  model.metadata["tercel.darknet"] = task.dump();
  return model;
}

}  // namespace tercel
