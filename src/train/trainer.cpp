#include "train/trainer.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <utility>

#include "base/fail.hpp"
#include "base/log.hpp"
#include "ops/support.hpp"
#include "train/checkpoint.hpp"
#include "train/loader.hpp"
#include "train/validator.hpp"

namespace tercel::train {
namespace {

using Clock = std::chrono::steady_clock;

double seconds_since(Clock::time_point start) { return std::chrono::duration<double>(Clock::now() - start).count(); }

bool is_finite(const Tensor& tensor) {
  return std::all_of(tensor.data<float>(), tensor.data<float>() + tensor.size(),
                     [](float x) { return std::isfinite(x); });
}

/// Tells the runs apart that would give different weights. Two examples stand for the data.
std::string identity_of(const Lesson& lesson, const BuildOptions& device) {
  const Task& task = lesson.task;
  std::vector<Tensor> telling = values_in(task.model(), lesson.parameters);
  const size_t first = telling.size();
  for (const auto& [type, shape] : task.batch_types(Split::Training, 2)) telling.emplace_back(type, shape);
  for (const int64_t row : {0, 1}) {
    task.load(Split::Training, row * (task.count(Split::Training) - 1), nullptr,
              {std::span(telling).subspan(first), row});
  }
  std::string text = fmt::format("{} examples {} {} precision {} {} content", to_string(lesson.recipe),
                                 task.count(Split::Training), task.count(Split::Validation),
                                 device.precision.empty() ? "fp32" : device.precision, task.loss_name());
  std::vector<size_t> prints;
  for (const Tensor& tensor : telling) prints.push_back(fingerprint(std::span(tensor.data(), tensor.byte_size())));
  return fmt::format("{} {:x}", text, fingerprint(prints));
}

class Run {
 public:
  Run(const Task& task, const Recipe& recipe, const RunOptions& options)
      : options_(options),
        parameters_(find_parameters(task.model(), recipe.freeze)),
        lesson_{task, parameters_, recipe},
        device_(open_for_training(lesson_, options.device)),
        learner_(*device_.learner) {
    if (task.count(Split::Validation) > 0) validator_.emplace(lesson_, Split::Validation, device_.target);
    begin_or_resume();
  }

  Outcome run() {
    const Recipe& recipe = lesson_.recipe;
    const int64_t first_step = step();
    const int64_t plot_every = ceil_div(recipe.steps, kPlotPoints);
    Loader loader(lesson_.task, recipe, first_step, *device_.target.backends.front(), device_.loaders);
    const auto loop_start = Clock::now();
    bool paused = false;
    while (!is_done() && !paused) {
      learner_.step(loader.next(), recipe.numbers_at(step(), static_cast<float>(now_.loss_scale)));
      ++now_.step;
      ++now_.loss_steps;
      const auto is_due = [&](int64_t every) { return step() % every == 0 || step() == recipe.steps; };
      if (learner_.scales_loss() && is_due(kScaleEvery)) adapt_loss_scale();
      if (is_due(plot_every)) note_loss();
      if (validator_ && is_due(recipe.validate_every)) validate();
      paused = !is_done() && options_.pause();
      // At most a tenth of the work can be lost.
      if (paused || (!is_done() && seconds_since(saved_) > std::clamp(seconds() / 10, 0.5, 60.0))) save();
      if (seconds_since(told_) > kTellSeconds) tell();
    }
    gather_loss();
    const double step_ms =
        1000 * seconds_since(loop_start) / static_cast<double>(std::max<int64_t>(step() - first_step, 1));
    const std::vector<Tensor> weights = progress_.best.empty() ? finite_state() : progress_.best;
    return {finished_model(weights), summarise(weights, step_ms), !paused};
  }

 private:
  static constexpr int64_t kPlotPoints = 200;
  static constexpr int64_t kScaleEvery = 32;
  static constexpr double kTellSeconds = 5;

  [[nodiscard]] int64_t step() const { return static_cast<int64_t>(now_.step); }
  [[nodiscard]] double seconds() const { return earlier_seconds_ + seconds_since(start_); }
  [[nodiscard]] bool is_done() const {
    const Recipe& recipe = lesson_.recipe;
    return step() >= recipe.steps ||
           (recipe.patience > 0 && now_.idle_validations >= static_cast<double>(recipe.patience));
  }
  [[nodiscard]] Model finished_model(std::span<const Tensor> weights) const {
    return lesson_.task.finished(with_values(lesson_.task.model(), parameters_, weights));
  }

  void begin_or_resume() {
    const std::string identity = identity_of(lesson_, options_.device);
    const std::string path = options_.checkpoint.string();
    if (options_.earlier != RunOptions::Earlier::Overwrite && std::filesystem::exists(path)) {
      progress_ = read_checkpoint(path);
      require(progress_.identity == identity || options_.earlier == RunOptions::Earlier::Resume,
              "{} is from an unfinished run with other options, weights or data; --resume goes on from it, and "
              "--restart overwrites it",
              path);
      const std::vector<Tensor> expected = learner_.state();
      const auto fits = [&](const std::vector<Tensor>& saved, size_t count) {
        return std::ranges::equal(saved, std::span(expected).first(count), {}, type_of, type_of);
      };
      require(fits(progress_.state, expected.size()) &&
                  (progress_.best.empty() || fits(progress_.best, parameters_.size())),
              "{} is of another network or optimiser; --restart overwrites it", path);
      earlier_seconds_ = now_.seconds;
      saved_step_ = step();
      log::info("resuming from step {} of {}", step(), path);
    } else {
      progress_.state = values_in(lesson_.task.model(), parameters_);
      now_.loss_scale = 256;
    }
    if (!learner_.scales_loss()) now_.loss_scale = 1;
    progress_.identity = identity;
    learner_.set_state(std::exchange(progress_.state, {}));
  }

  [[noreturn]] void diverged(std::string_view what) const {
    fail("{} by step {}. {}; try a lower --learning-rate{}", what, step(),
         saved_step_ > 0 ? fmt::format("{} keeps step {}", options_.checkpoint.string(), saved_step_)
                         : "No checkpoint had been saved",
         saved_step_ > 0 ? " with --resume" : "");
  }

  void gather_loss() {
    now_.loss_sum += learner_.take_loss();
    if (!std::isfinite(now_.loss_sum)) diverged("the loss became NaN or infinite");
  }

  std::vector<Tensor> finite_state() {
    gather_loss();
    std::vector<Tensor> state = learner_.state();
    if (!std::ranges::all_of(state, is_finite)) diverged("the weights became NaN or infinite");
    return state;
  }

  void note_loss() {
    gather_loss();
    const double examples = std::exchange(now_.loss_steps, 0) * static_cast<double>(lesson_.recipe.batch);
    progress_.losses.push_back({now_.step, std::exchange(now_.loss_sum, 0) / examples});
  }

  /// Weights whose gradients overflowed have only missed those steps.
  void adapt_loss_scale() {
    constexpr double kStepsToGrow = 1024;
    now_.steps_at_scale += kScaleEvery;
    if (learner_.take_overflow() || std::exchange(now_.overflowed, 0) != 0) {
      now_.loss_scale /= 4;
      now_.steps_at_scale = now_.overflowed = 0;
      if (now_.loss_scale < 0x1p-12) diverged("the network overflowed half precision");
    } else if (now_.steps_at_scale >= kStepsToGrow) {
      now_.loss_scale = std::min(2 * now_.loss_scale, 0x1p16);
      now_.steps_at_scale = 0;
    }
  }

  void validate() {
    std::vector<Tensor> weights = finite_state();
    weights.resize(parameters_.size());
    const auto [loss, error] = (*validator_)(weights);
    if (!std::isfinite(loss)) diverged("the validation loss became NaN or infinite");
    progress_.validations.push_back({now_.step, loss, error});
    ++now_.idle_validations;
    if (std::pair(error, loss) >= std::pair(now_.best_error, now_.best_loss)) return;
    now_.idle_validations = 0;
    now_.best_step = now_.step;
    now_.best_loss = loss;
    now_.best_error = error;
    progress_.best = std::move(weights);
  }

  void save() {
    progress_.state = finite_state();
    if (learner_.take_overflow()) now_.overflowed = 1;
    now_.seconds = seconds();
    write_checkpoint(options_.checkpoint, progress_, finished_model(progress_.state));
    progress_.state.clear();
    saved_step_ = step();
    saved_ = Clock::now();
  }

  void tell() {
    told_ = Clock::now();
    log::info("step {} of {}{}{}, about {:.0f} s to go", step(), lesson_.recipe.steps,
              progress_.losses.empty() ? "" : fmt::format(", loss {:.4g}", progress_.losses.back()[1]),
              progress_.validations.empty()
                  ? ""
                  : fmt::format(", validation loss {:.4g} and error {:.4g}", progress_.validations.back()[1],
                                progress_.validations.back()[2]),
              seconds() / now_.step * static_cast<double>(lesson_.recipe.steps - step()));
  }

  report::Document summarise(std::span<const Tensor> weights, double step_ms) {
    const Task& task = lesson_.task;
    report::Document document{.title = "Training", .plots = {loss_plot(progress_)}};
    std::optional<Score> score;
    if (!progress_.best.empty()) score = {now_.best_loss, now_.best_error};
    if (task.count(Split::Test) > 0) score = Validator(lesson_, Split::Test, device_.target)(weights);
    task.describe(score, document);
    const double training_loss = progress_.losses.empty() ? NAN : progress_.losses.back()[1];
    document.figures.insert(
        document.figures.end(),
        {{"loss", score ? score->loss : training_loss},
         {"training_loss", training_loss},
         {"steps", step()},
         {"best_step", progress_.best.empty() ? step() : static_cast<int64_t>(now_.best_step)},
         {"training_examples",
          task.count(Split::Training) == kEndless ? step() * lesson_.recipe.batch : task.count(Split::Training)},
         {"validation_examples", task.count(Split::Validation)},
         {"test_examples", task.count(Split::Test)},
         {"step_ms", step_ms},
         {"seconds", seconds()}});
    learner_.describe(document);
    report::Table& history = document.tables.emplace_back(report::Table{"validations", {"step", "loss", "error"}});
    for (const auto& [at, loss, error] : progress_.validations)
      history.rows.push_back({static_cast<int64_t>(at), loss, error});
    if (history.rows.empty()) document.tables.clear();
    return document;
  }

  static report::Plot loss_plot(const Checkpoint& progress) {
    report::Plot plot{
        "loss", "step", "loss", {{"training"}, {"validation"}}, {0, progress.numbers.step}, {INFINITY, 0, true}};
    const auto add = [&](size_t curve, double step, double loss) {
      loss = std::max(loss, 1e-9);
      plot.curves[curve].points.emplace_back(step, loss);
      plot.y_range.least = std::min(plot.y_range.least, std::pow(10, std::floor(std::log10(loss))));
      plot.y_range.most = std::max(plot.y_range.most, std::pow(10, std::floor(std::log10(loss)) + 1));
    };
    for (const auto& [step, loss] : progress.losses) add(0, step, loss);
    for (const auto& [step, loss, error] : progress.validations) add(1, step, loss);
    std::erase_if(plot.curves, [](const report::Plot::Curve& curve) { return curve.points.empty(); });
    if (plot.curves.empty()) plot.y_range = {};
    return plot;
  }

  const Clock::time_point start_ = Clock::now();
  const RunOptions& options_;
  std::vector<Parameter> parameters_;
  Lesson lesson_;
  Device device_;
  Learner& learner_;
  std::optional<Validator> validator_;
  Checkpoint progress_;
  Checkpoint::Numbers& now_ = progress_.numbers;
  double earlier_seconds_ = 0;
  int64_t saved_step_ = 0;
  Clock::time_point saved_ = start_;
  Clock::time_point told_ = start_;
};

}  // namespace

Outcome train(const Task& task, const Recipe& recipe, const RunOptions& options) {
  return Run(task, recipe, options).run();
}

report::Document profile_step(const Task& task, const Recipe& recipe, const BuildOptions& options) {
  const std::vector<Parameter> parameters = find_parameters(task.model(), recipe.freeze);
  const Device device = open_for_training({task, parameters, recipe}, options);
  device.learner->set_state(values_in(task.model(), parameters));
  const std::vector<Tensor> batch = [&] {
    Loader loader(task, recipe, 0, *device.target.backends.front(), 1);
    return copies_of(loader.next());
  }();
  // With a rate of zero the weights stay typical.
  StepNumbers numbers = recipe.numbers_at(0, 1);
  numbers.rate = 0;
  constexpr double kRoundMs = 100;
  const double first_ms = device.learner->profile(batch, numbers, 2).milliseconds;
  std::vector<Stepper::Profile> rounds(7);
  for (Stepper::Profile& round : rounds)
    round = device.learner->profile(batch, numbers, static_cast<int>(kRoundMs / first_ms) + 1);
  std::ranges::sort(rounds, {}, &Stepper::Profile::milliseconds);

  const Stepper::Profile& median = rounds[rounds.size() / 2];
  report::Table layers{"layers", {"name", "operator", "kernel", "shape", "ms", "gflops"}};
  for (const auto& [step, ms] : median.steps) {
    layers.rows.push_back({step.name, std::string(step.is_copy() ? "Copy" : step.op->name()), step.kernel,
                           tercel::to_string(step.writes.front().shape), ms,
                           static_cast<double>(step.flops) / ms / 1e6});
  }
  return {.title = "A training step",
          .figures = {{"batch", recipe.batch}, {"step_ms", median.milliseconds}},
          .tables = {layers}};
}

}  // namespace tercel::train
