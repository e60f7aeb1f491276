// Teaching a pilot from tubs.

#include <algorithm>
#include <cmath>

#include "base/fail.hpp"
#include "data/tub.hpp"
#include "model/settings.hpp"
#include "ops/training.hpp"
#include "tasks/pilot_recipe.hpp"
#include "train/frames.hpp"
#include "train/task.hpp"

namespace tercel::train {
namespace {

/// The batch has the frames, the targets of the steering and of the throttle, and the true steering.
class Driving final : public Task {
 public:
  Driving(Model model, const TaskOptions& options)
      : model_(std::move(model)),
        pilot_(tasks::pilot_recipe(model_)),
        frames_(pilot_.input, {.brightness = 0.3F}),
        absolute_(choose("loss", options.loss.empty() ? "l2" : options.loss, {"l2", "l1"}) == 1),
        fine_tuning_(options.fine_tuning) {
    model_.metadata["tercel.task"] = "pilot";
    for (const std::filesystem::path& folder : options.data) {
      data::Tub tub = data::read_tub(folder);
      torn_ += tub.torn;
      missing_ += tub.missing;
      deleted_ += tub.deleted;
      if (options.limit > 0) tub.records.resize(std::min(std::ssize(tub.records), options.limit));
      // Neighbouring frames are nearly the same, so it is the end of each drive that is held out.
      const double share = options.validation < 0 ? 0.2 : options.validation;
      const auto held = tub.records.end() - std::lround(share * static_cast<double>(tub.records.size()));
      training_.insert(training_.end(), tub.records.begin(), held);
      validation_.insert(validation_.end(), held, tub.records.end());
    }
  }

  [[nodiscard]] const Model& model() const override { return model_; }

  [[nodiscard]] Recipe usual_recipe() const override {
    constexpr int64_t kBatch = 64;
    const int64_t epoch = ceil_div(std::ssize(training_), kBatch);
    return {.steps = std::max<int64_t>(8 * epoch, std::min<int64_t>(60 * epoch, 1500)),
            .batch = kBatch,
            .rate = fine_tuning_ ? 3e-4 : 1e-3};
  }

  [[nodiscard]] int64_t count(Split split) const override {
    return split == Split::Test ? 0 : std::ssize(records(split));
  }

  [[nodiscard]] Types batch_types(Split /*split*/, int64_t size) const override {
    const auto numbers = [&](int64_t count) { return TensorType{DataType::Float32, {size, count}}; };
    return {frames_.batch_type(size), numbers(pilot_.steering.count + pilot_.throttle.count), numbers(1)};
  }

  bool load(Split split, int64_t index, Random* augmentation, const Row& row) const override {
    const data::TubRecord& record = records(split)[index];
    const auto encode = [](const tasks::Bins& bins, float control, std::span<float> target) {
      std::ranges::fill(target, bins.count == 1 ? control : 0);
      if (bins.count > 1) target[bins.bin_of(control)] = 1;
    };
    encode(pilot_.steering, record.steering, row.in(1).first(pilot_.steering.count));
    encode(pilot_.throttle, record.throttle, row.in(1).last(pilot_.throttle.count));
    row.in(2)[0] = record.steering;
    return frames_.load(record.image, augmentation, row.in<uint8_t>(0));
  }

  [[nodiscard]] Assessment assess(Split /*split*/, const std::vector<Expr>& batch, Network& network) const override {
    std::vector<Expr> outputs = network({frames_.as_input(batch[0])});
    std::optional<Expr> losses;
    int64_t column = 0;
    for (size_t i = 0; column < batch[1].dim(1); ++i) {
      Expr& output = outputs.at(i);
      output = output.reshape({output.dim(0), output->size() / output.dim(0)});
      const Expr target = batch[1].slice(1, column, output.dim(1));
      const bool binned = (i == 0 ? pilot_.steering : pilot_.throttle).count > 1;
      const Expr own = binned ? logits_of(output).apply(CrossEntropy{}, target) : distance(output - target);
      losses = losses ? *losses + own : own;
      column += output.dim(1);
    }
    return {times(*losses, pilot_.throttle.count > 0 ? 0.5 : 1), {outputs.front()}};
  }

  [[nodiscard]] std::string loss_name() const override { return absolute_ ? "l1" : "l2"; }

  [[nodiscard]] double error(const Row& example, const Row& predictions) const override {
    const std::span<float> numbers = predictions.in(0).first(pilot_.steering.count);
    const auto likeliest = static_cast<int>(std::ranges::max_element(numbers) - numbers.begin());
    const float steering =
        numbers.size() == 1 ? std::clamp(numbers[0], -1.0F, 1.0F) : pilot_.steering.value_of(likeliest);
    return std::pow(steering - example.in(2)[0], 2);
  }

  void describe(const std::optional<Score>& score, report::Document& document) const override {
    if (score) {
      const auto mean_of = [](const auto& records, const auto& term) {
        double sum = 0;
        for (const data::TubRecord& record : records) sum += term(record.steering);
        return sum / static_cast<double>(records.size());
      };
      const double mean = mean_of(training_, [](double steering) { return steering; });
      document.figures.emplace_back("steering_error", score->error);
      document.figures.emplace_back("steering_error_of_mean", mean_of(validation_, [&](double steering) {
                                      return std::pow(steering - mean, 2);
                                    }));
    }
    document.figures.insert(
        document.figures.end(),
        {{"deleted", deleted_}, {"torn", torn_}, {"missing", missing_}, {"damaged", frames_.damaged()}});
  }

 private:
  [[nodiscard]] const std::vector<data::TubRecord>& records(Split split) const {
    return split == Split::Training ? training_ : validation_;
  }

  [[nodiscard]] Expr distance(const Expr& difference) const {
    return (absolute_ ? difference.unary(UnaryKind::Abs) : difference * difference).reduce(ReduceKind::Sum, {1});
  }

  Model model_;
  tasks::PilotRecipe pilot_;
  Frames frames_;
  bool absolute_;
  bool fine_tuning_;
  std::vector<data::TubRecord> training_;
  std::vector<data::TubRecord> validation_;
  int64_t deleted_ = 0;
  int64_t torn_ = 0;
  int64_t missing_ = 0;
};

}  // namespace

std::unique_ptr<Task> driving_task(Model model, const TaskOptions& options) {
  return std::make_unique<Driving>(std::move(model), options);
}

}  // namespace tercel::train
