#include "train_recipe.hpp"

#include <algorithm>

#include "base/fail.hpp"
#include "config.hpp"
#include "train/task.hpp"

namespace tercel::cli {
namespace {

const std::vector<std::string> kSchedules{"cosine", "linear", "step", "constant"};

}  // namespace

std::optional<double> number_option(std::string_view option, const std::string& text, double least, double most) {
  if (text.empty()) return std::nullopt;
  try {
    double number = 0;
    store({.target = &number, .least = least, .most = most}, {text});
    return number;
  } catch (const Error& error) {
    throw UsageError(fmt::format("{}: {}", option, error.what()));
  }
}

std::vector<Option> RecipeOptions::options() {
  const auto count = [](std::string names, int* target, std::string help) {
    return Option{.names = std::move(names), .target = target, .help = std::move(help), .value = "N", .least = 1};
  };
  return {count("--steps", &steps_, "How many batches to learn from"),
          count("--epochs", &epochs_, "The same, in passes over the examples"),
          count("--batch", &batch_, "The examples in each step"),
          {"--seed", &seed_, "Decides the first weights, the examples' order and their variation", "N"},
          {.names = "--optimiser", .target = &optimiser_, .help = "By default adamw", .choices = {"adamw", "sgd"}},
          {"--learning-rate", &rate_, "At its peak", "RATE"},
          {"--momentum", &momentum_, "By default 0.9", "SHARE"},
          {"--weight-decay", &decay_, "For weights, not biases", "SHARE"},
          {.names = "--schedule",
           .target = &schedule_,
           .help = "How the rate falls; by default cosine",
           .choices = kSchedules},
          {"--warm-up", &warm_up_, "The share of the steps over which the rate rises; by default 0.03", "SHARE"},
          count("--validate-every", &validate_every_, "The steps between validations"),
          {"--patience", &patience_, "Stop after this many validations without progress; 0 for never", "N"},
          {"--no-augment", &no_augment_, "Do not vary the examples"},
          {"--freeze", &freeze_, "Train only the last layer"}};
}

train::Recipe RecipeOptions::applied_to(train::Recipe recipe, int64_t examples) const {
  if (steps_ > 0 && epochs_ > 0) throw UsageError("--steps and --epochs exclude each other");
  if (epochs_ > 0 && examples == train::kEndless) throw UsageError("generated pairs have no epochs; give --steps");
  const int64_t samples = epochs_ > 0 ? epochs_ * examples : recipe.steps * recipe.batch;
  if (batch_ > 0) recipe.batch = batch_;
  recipe.steps = steps_ > 0 ? steps_ : ceil_div(samples, recipe.batch);
  recipe.seed = seed_;
  recipe.augment = !no_augment_;
  recipe.freeze = freeze_;
  // A last layer alone bears more, and so does SGD, whose steps are not normalised.
  if (freeze_) recipe.rate = std::max(recipe.rate, 3e-3);
  if (optimiser_ == "sgd" && recipe.optimiser.adam) {
    recipe.optimiser = {.adam = false, .decay = 1e-4F};
    recipe.rate *= 20;
  }
  if (optimiser_ == "adamw") recipe.optimiser.adam = true;
  recipe.rate = number_option("--learning-rate", rate_, 0, 1e38).value_or(recipe.rate);
  recipe.optimiser.momentum = number_option("--momentum", momentum_, 0, 0.9999).value_or(recipe.optimiser.momentum);
  recipe.optimiser.decay = number_option("--weight-decay", decay_, 0, 10).value_or(recipe.optimiser.decay);
  if (!schedule_.empty())
    recipe.schedule = static_cast<train::Schedule>(std::ranges::find(kSchedules, schedule_) - kSchedules.begin());
  recipe.warm_up = number_option("--warm-up", warm_up_, 0, 1).value_or(recipe.warm_up);
  recipe.patience = number_option("--patience", patience_, 0, 1e9).value_or(recipe.patience);
  // Each epoch, but some twenty times in a run of many short ones, and at least ten times in any.
  const int64_t epoch = ceil_div(examples, recipe.batch);
  recipe.validate_every = validate_every_ > 0 ? validate_every_
                                              : std::clamp(epoch, ceil_div(recipe.steps, 20),
                                                           std::max<int64_t>(ceil_div(recipe.steps, 10), 50));
  return recipe;
}

}  // namespace tercel::cli
