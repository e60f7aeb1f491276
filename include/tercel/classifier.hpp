#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "tercel/engine.hpp"
#include "tercel/frame_view.hpp"

namespace tercel {

namespace tasks {
struct ClassifierRecipe;
}

struct ClassScore {
  int class_id = 0;
  std::string_view label;  ///< Lasts as long as the classifier.
  float score = 0;         ///< A probability.
};

/// Names what frames show. Use one per thread; the classifiers of an engine share its weights.
class Classifier {
 public:
  static constexpr int kDefaultTop = 5;

  explicit Classifier(const Engine& engine);
  Classifier(Classifier&& other) noexcept;
  Classifier& operator=(Classifier&& other) noexcept;
  ~Classifier();

  /// The `top` likeliest classes, best first. The result lasts until the next call.
  std::span<const ClassScore> infer(const FrameView& frame, int top = kDefaultTop);

  /// Not part of the public interface.
  Classifier(const Engine& engine, tasks::ClassifierRecipe recipe);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tercel
