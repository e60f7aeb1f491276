#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "report/document.hpp"
#include "train/network.hpp"
#include "train/random.hpp"
#include "train/recipe.hpp"

namespace tercel::train {

enum class Split : uint8_t { Training, Validation, Test };

/// The count of examples that are made as they are needed, and so come in order.
inline constexpr int64_t kEndless = int64_t{1} << 40;

/// One example's place in the tensors of a batch.
struct Row {
  std::span<Tensor> batch;
  int64_t index = 0;

  template <typename T = float>
  [[nodiscard]] std::span<T> in(size_t tensor) const {
    const int64_t size = batch[tensor].size() / batch[tensor].shape()[0];
    return {batch[tensor].data<T>() + index * size, static_cast<size_t>(size)};
  }
};

struct Assessment {
  Expr losses;  ///< [N,1].
  std::vector<Expr> predictions;
};

/// Means over the examples of a split.
struct Score {
  double loss = 0;
  double error = 0;
};

/// What is to be learnt: a model, its examples, and how it is judged.
class Task {
 public:
  virtual ~Task() = default;

  /// With the weights that training starts from.
  [[nodiscard]] virtual const Model& model() const = 0;
  /// The trained model as it is given to users.
  [[nodiscard]] virtual Model finished(Model model) const { return model; }
  /// What suits the task, with steps for a batch of that recipe's size.
  [[nodiscard]] virtual Recipe usual_recipe() const = 0;

  [[nodiscard]] virtual int64_t count(Split split) const = 0;
  [[nodiscard]] virtual Types batch_types(Split split, int64_t size) const = 0;
  /// Fills a row, varied by `augmentation` unless that is null. False if the example is damaged. Threads call it at
  /// once.
  virtual bool load(Split split, int64_t index, Random* augmentation, const Row& row) const = 0;

  [[nodiscard]] virtual Assessment assess(Split split, const std::vector<Expr>& batch, Network& network) const = 0;
  [[nodiscard]] virtual std::string loss_name() const = 0;
  /// What the best weights have least of, on one example.
  [[nodiscard]] virtual double error(const Row& example, const Row& predictions) const = 0;
  /// The figures that users know the task by, from the score on held-out examples if there are any.
  virtual void describe(const std::optional<Score>& score, report::Document& document) const = 0;
};

struct TaskOptions {
  std::vector<std::filesystem::path> data;
  double validation = -1;  ///< The share of the examples that is held out; below zero, the task's usual one.
  int64_t limit = 0;       ///< The most examples to take from each set; zero for all.
  std::string loss;        ///< Empty for the task's usual one.
  Shape size;              ///< For flow: the height and width that are trained on; empty for the usual ones.
  uint64_t seed = 0;
  bool fine_tuning = false;
};

/// For a classifier, on IDX files or a folder for each class.
std::unique_ptr<Task> classification_task(Model model, const TaskOptions& options);
/// The same for the network `digits`.
std::unique_ptr<Task> digits_task(const TaskOptions& options);
/// For a pilot, on tubs.
std::unique_ptr<Task> driving_task(Model model, const TaskOptions& options);
/// For a two-frame model, on folders of pairs or on the data "generated".
std::unique_ptr<Task> flow_task(Model model, const TaskOptions& options);

}  // namespace tercel::train
