// Teaching a classifier.

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/fail.hpp"
#include "base/log.hpp"
#include "base/numbers.hpp"
#include "base/text.hpp"
#include "ops/training.hpp"
#include "tasks/classifier_recipe.hpp"
#include "tasks/labels.hpp"
#include "train/frames.hpp"
#include "train/labelled_images.hpp"
#include "train/networks.hpp"

namespace tercel::train {
namespace {

/// Gives the last layer `classes` outputs, with new weights.
void replace_head(Model& model, int64_t old_classes, int64_t classes, uint64_t seed) {
  const std::vector<Parameter> head = find_parameters(model, true);
  std::vector<Tensor> values = values_in(model, head);
  Random random(seed, Random::Use::Weights);
  for (size_t i = 0; i < head.size(); ++i) {
    Shape shape = values[i].shape();
    const auto outputs = std::find(shape.rbegin(), shape.rend(), old_classes);
    require(outputs != shape.rend() && head[i].kind != Parameter::Kind::Statistic,
            "the model has {} classes and the data {}, but its last layer is of no kind that can be replaced",
            old_classes, classes);
    *outputs = classes;
    values[i] = head[i].kind == Parameter::Kind::Weights
                    ? initial_weights(shape, element_count(shape) / classes, 0.1F, random)
                    : Tensor(DataType::Float32, shape);
  }
  model = with_values(std::move(model), head, values);
  const auto reads_head = [&](const Model::Node& node) {
    return std::ranges::count(node.inputs, head.front().name) > 0;
  };
  for (auto node = std::ranges::find_if(model.body.nodes, reads_head); node != model.body.nodes.end(); ++node) {
    if (node->type != "Reshape" || !model.body.constants.contains(node->inputs.at(1))) continue;
    Shape target = values_of<int64_t>(model.body.constants[node->inputs[1]]);
    std::ranges::replace(target, old_classes, classes);
    model.body.constants[node->inputs[1] += "/classes"] = make_tensor({std::ssize(target)}, target);
  }
  std::ranges::replace(model.body.outputs.front().shape, old_classes, classes);
}

/// The batch has the frames, and for each a one among zeros.
class Classification : public Task {
 public:
  Classification(Model model, const TaskOptions& options)
      : Classification(model, tasks::classifier_recipe(model), options) {}

  [[nodiscard]] const Model& model() const override { return model_; }

  [[nodiscard]] Recipe usual_recipe() const override {
    const int64_t batch = std::min<int64_t>(images_.are_photos() ? 16 : 64, count(Split::Training));
    return {.steps = std::max<int64_t>(5 * count(Split::Training) / std::max<int64_t>(batch, 1), 100),
            .batch = batch,
            .rate = 2e-4};
  }

  [[nodiscard]] int64_t count(Split split) const override { return std::ssize(images_.of(split)); }
  [[nodiscard]] Types batch_types(Split /*split*/, int64_t size) const override {
    return {frames_.batch_type(size), {DataType::Float32, {size, class_count_}}};
  }

  bool load(Split split, int64_t index, Random* augmentation, const Row& row) const override {
    const LabelledImages::Example& example = images_.of(split)[index];
    std::ranges::fill(row.in(1), 0);
    row.in(1)[classes_[example.label]] = 1;
    if (example.file != nullptr) return frames_.load(*example.file, augmentation, row.in<uint8_t>(0));
    frames_.load(example.pixels, augmentation, row.in<uint8_t>(0));
    return true;
  }

  [[nodiscard]] Assessment assess(Split /*split*/, const std::vector<Expr>& batch, Network& network) const override {
    const Expr logits = logits_of(network({frames_.as_input(batch[0])}).front());
    return {logits.apply(CrossEntropy{}, batch[1]), {logits}};
  }

  [[nodiscard]] std::string loss_name() const override { return "cross-entropy"; }

  [[nodiscard]] double error(const Row& example, const Row& predictions) const override {
    const std::span<float> scores = predictions.in(0);
    return 1 - example.in(1)[std::ranges::max_element(scores) - scores.begin()];
  }

  void describe(const std::optional<Score>& score, report::Document& document) const override {
    if (score) document.figures.emplace_back("accuracy", 1 - score->error);
    if (images_.are_photos()) document.figures.emplace_back("damaged", frames_.damaged());
  }

 protected:
  [[nodiscard]] const LabelledImages& images() const { return images_; }

 private:
  Classification(const Model& model, const tasks::ClassifierRecipe& recipe, const TaskOptions& options)
      : model_(model),
        images_(options),
        frames_(recipe.input,
                {.shift = recipe.input.conversion.canvas.width / 20, .brightness = images_.are_photos() ? 0.2F : 0}),
        class_count_(std::ssize(recipe.labels)) {
    require(options.loss.empty() || options.loss == "cross-entropy", "a classifier's loss is cross-entropy, not {}",
            options.loss);
    const std::vector<std::string>& labels = images_.labels();
    require(labels.size() > 1, "{}: there is only one class", options.data.front().string());
    for (const std::string& label : labels) {
      classes_.push_back(std::ranges::find(recipe.labels, label) - recipe.labels.begin());
    }
    if (std::ranges::count(classes_, class_count_) == 0) return;

    std::iota(classes_.begin(), classes_.end(), 0);
    if (!images_.are_photos() && class_count_ == std::ssize(labels)) return;  // IDX classes are the model's, by number.
    model_.metadata["tercel.labels"] = join(labels, "\n");
    if (class_count_ == std::ssize(labels) && tasks::stated_labels(model).empty()) return;
    if (options.fine_tuning) log::info("the data's classes are not the model's, so its last layer is replaced");
    replace_head(model_, class_count_, std::ssize(labels), options.seed);
    class_count_ = std::ssize(labels);
  }

  Model model_;
  LabelledImages images_;
  Frames frames_;
  int64_t class_count_;
  std::vector<int64_t> classes_;  ///< The model's, for each of the data's.
};

class Digits final : public Classification {
 public:
  explicit Digits(const TaskOptions& options) : Classification(digits_network(options.seed), options) {}

  [[nodiscard]] Recipe usual_recipe() const override {
    const int64_t batch = std::min<int64_t>(64, count(Split::Training));
    const int64_t epoch = count(Split::Training) / std::max<int64_t>(batch, 1);
    return {.steps = std::clamp<int64_t>(4000, 12 * epoch, 60 * epoch), .batch = batch, .rate = 2e-3};
  }

  /// Takes raw pixels. If it has only seen light marks on a dark ground, it also inverts images that are mostly light.
  [[nodiscard]] Model finished(Model model) const override {
    Model::Body& body = model.body;
    const std::vector<Model::Node> network = std::exchange(body.nodes, {});
    const std::string levels = std::exchange(body.inputs.front().name, "pixels");
    ModelBuilder build(body);
    build.begin_layer("prepare");
    std::string x = "pixels";
    if (is_dark()) {
      const std::string mean = build.add("ReduceMean", {x}, {{"axes", Shape{2, 3}}});
      const std::string light = build.clip(build.affine(mean, 1, -kLight), 0, 1);
      x = build.add("Abs", {build.add("Sub", {x, build.affine(build.add("Ceil", {light}), 255)})});
    }
    build.affine(x, 1 / 255.0F);
    body.nodes.back().outputs = {levels};
    body.nodes.insert(body.nodes.end(), network.begin(), network.end());
    model.metadata["tercel.std"] = "1";
    return model;
  }

 private:
  static constexpr int kLight = 150;

  [[nodiscard]] bool is_dark() const {
    return std::ranges::all_of(images().of(Split::Training), [](const LabelledImages::Example& example) {
      const int size = example.pixels.width * example.pixels.height;
      return std::accumulate(example.pixels.pixels, example.pixels.pixels + size, int64_t{0}) < int64_t{kLight} * size;
    });
  }
};

}  // namespace

std::unique_ptr<Task> classification_task(Model model, const TaskOptions& options) {
  return std::make_unique<Classification>(std::move(model), options);
}

std::unique_ptr<Task> digits_task(const TaskOptions& options) { return std::make_unique<Digits>(options); }

}  // namespace tercel::train
