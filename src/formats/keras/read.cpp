// The two containers, and where each keeps a layer's weights.

#include <zip.h>

#include <algorithm>
#include <cctype>
#include <memory>
#include <unordered_map>

#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/limits.hpp"
#include "formats/keras/child_process.hpp"
#include "formats/keras/hdf5.hpp"
#include "formats/keras/keras.hpp"
#include "formats/keras/translator.hpp"

namespace tercel {
namespace keras {
namespace {

/// A layer and all inside it, each with how many of its arrays are listed among the trainable ones.
void list_layers(Layer& layer, std::vector<std::pair<Layer*, WeightCount>>& layers) {
  WeightCount count = count_weights(layer);
  if (!layer.flag("trainable", true)) count = {0, count.learnt + count.fixed};
  layers.emplace_back(&layer, count);
  for (Layer& child : layer.children) list_layers(child, layers);
}

/// A list that is too long for one attribute is split into numbered ones.
std::vector<std::string> weight_names(const Hdf5File& file, const std::string& group) {
  std::vector<std::string> names = file.texts(group, "weight_names");
  for (int part = 0;; ++part) {
    const std::vector<std::string> more = file.texts(group, fmt::format("weight_names{}", part));
    if (more.empty()) return names;
    names.insert(names.end(), more.begin(), more.end());
  }
}

/// In a .h5 file, each outermost layer has one list of arrays: all that are trainable, then the others.
void attach_listed_weights(Layer& outermost, Hdf5File& file) {
  std::vector<std::pair<Layer*, WeightCount>> layers;
  list_layers(outermost, layers);
  size_t expected = 0;
  for (const auto& [layer, count] : layers) expected += count.learnt + count.fixed;
  if (expected == 0) return;

  const std::string group = "model_weights/" + outermost.name;
  const std::vector<std::string> names = weight_names(file, group);
  require(names.size() == expected, "it needs {} arrays of weights, but the file has {}", expected, names.size());
  auto name = names.begin();
  for (const auto part : {&WeightCount::learnt, &WeightCount::fixed}) {
    for (const auto& [layer, count] : layers) {
      for (size_t index = 0; index < count.*part; ++index) {
        // Keras 1 has no other sign of its back end than TensorFlow's suffix.
        require(!layer->texts.contains("dim_ordering") || name->ends_with(":0"),
                "Theano's convolutions are not supported");
        layer->weights.push_back(file.array(group + '/' + *name++));
      }
    }
  }
}

Model read_h5(std::span<const std::byte> bytes, const Settings& settings) {
  Hdf5File file(bytes);
  const auto attribute = [&](const std::string& name) {
    const std::vector<std::string> texts = file.texts("/", name);
    return texts.empty() ? "" : texts.front();
  };
  const std::string config = attribute("model_config");
  require(!config.empty(), "the file holds no architecture; save it with model.save(), not save_weights()");
  require(attribute("backend") != "theano", "Theano's models are not supported");
  Layer model = parse_config(config);
  prepare(model, settings);
  for (Layer& layer : model.children) within(layer.describe(), [&] { attach_listed_weights(layer, file); });

  const std::string version = attribute("keras_version");
  const bool before_2_4 = version.starts_with("2.2.") || version.starts_with("2.3.");
  return translate(model,
                   {.keras_3 = version >= "3", .corner_anchored_resize = before_2_4 && !version.ends_with("tf")});
}

/// As Keras does it: "PReLU" gives "p_re_lu", and "Conv2DTranspose" "conv2d_transpose".
std::string snake_case(const std::string& name) {
  const auto lower = [&](size_t at) { return std::islower(static_cast<unsigned char>(name[at])) != 0; };
  std::string result;
  for (size_t at = 0; at < name.size(); ++at) {
    const auto letter = static_cast<unsigned char>(name[at]);
    if (at > 0 && std::isupper(letter) != 0 && (lower(at - 1) || lower(at + 1))) result += '_';
    result += static_cast<char>(std::tolower(letter));
  }
  return result;
}

/// In a .keras archive, arrays are filed under the attributes and classes that lead to their layer.
class FiledWeights {
 public:
  explicit FiledWeights(std::span<const std::byte> bytes) : file_(bytes) {
    constexpr std::string_view kEarlyName = "_layer_checkpoint_dependencies";
    for (const std::string& path : file_.paths()) {
      std::string key = path;
      std::ranges::replace(key, '\\', '/');  // Keras 2 joined paths as the system does.
      for (size_t at = key.find(kEarlyName); at != std::string::npos; at = key.find(kEarlyName, at)) {
        key.replace(at, kEarlyName.size(), "layers");
      }
      paths_[key] = path;
    }
  }

  void attach(Layer& layer, const std::string& folder) {
    const std::string own = folder + (paths_.contains(folder + "cell/vars/0") ? "cell/vars/" : "vars/");
    for (auto found = paths_.find(own + '0'); found != paths_.end();
         found = paths_.find(own + std::to_string(layer.weights.size()))) {
      layer.weights.push_back(file_.array(found->second));
    }
    const auto [learnt, fixed] = count_weights(layer);
    require(layer.weights.size() == learnt + fixed, "{}: it needs {} arrays of weights, but the file has {}",
            layer.describe(), learnt + fixed, layer.weights.size());

    std::unordered_map<std::string, int> counts;
    for (Layer& child : layer.children) {
      const int count = counts[child.saved_type]++;
      std::string name = "activation";
      if (layer.type == "TimeDistributed") name = "layer";
      if (layer.type == "Bidirectional") name = &child == &layer.children.front() ? "forward_layer" : "backward_layer";
      if (layer.type == "Model")
        name = "layers/" + snake_case(child.saved_type) + (count == 0 ? "" : fmt::format("_{}", count));
      attach(child, folder + name + '/');
    }
  }

 private:
  Hdf5File file_;
  std::unordered_map<std::string, std::string> paths_;  // As Keras 3 spells them, and as the file does.
};

class Zip {
 public:
  explicit Zip(std::span<const std::byte> bytes) {
    zip_source_t* source = zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr);
    if (source != nullptr) archive_.reset(zip_open_from_source(source, ZIP_RDONLY, nullptr));
    if (!archive_) zip_source_free(source);
    require(archive_ != nullptr, "the archive is cut short or damaged");
  }

  [[nodiscard]] std::string read(const char* name, size_t limit) const {
    zip_stat_t entry;
    require(zip_stat(archive_.get(), name, 0, &entry) == 0, "the archive has no {}", name);
    require(entry.size <= limit, "its {} would unpack to {} bytes, past the limit of {}", name, entry.size, limit);
    const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(zip_fopen(archive_.get(), name, 0), zip_fclose);
    // Asking for a byte more reaches the end, where the checksum is tested.
    std::string content(entry.size + 1, '\0');
    require(file && std::cmp_equal(zip_fread(file.get(), content.data(), content.size()), entry.size) &&
                zip_fread(file.get(), &content.back(), 1) == 0,
            "its {} is damaged", name);
    content.pop_back();
    return content;
  }

 private:
  std::unique_ptr<zip_t, decltype(&zip_discard)> archive_{nullptr, zip_discard};
};

Model read_archive(std::span<const std::byte> bytes, const Settings& settings) {
  const Zip zip(bytes);
  Layer model = parse_config(zip.read("config.json", limits::kDescriptionBytes));
  prepare(model, settings);
  const std::string weights =
      zip.read("model.weights.h5", limits::kUnpackedBytes + limits::kUnpackedRatio * bytes.size());
  FiledWeights(std::as_bytes(std::span(weights))).attach(model, "");
  return translate(model, {.keras_3 = parse_version(zip.read("metadata.json", limits::kDescriptionBytes)) >= "3"});
}

}  // namespace
}  // namespace keras

Model read_keras(std::span<const std::byte> bytes, const Settings& settings) {
  // The name does not tell: before version 2.12, Keras wrote HDF5 to a .keras file.
  const auto read = FileBytes{bytes}.text().starts_with("PK") ? keras::read_archive : keras::read_h5;
  return keras::in_child_process([&] { return read(bytes, settings); });
}

}  // namespace tercel
