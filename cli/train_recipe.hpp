#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "command.hpp"
#include "train/recipe.hpp"

namespace tercel::cli {

/// The number in an option that has no one default. Nothing if `text` is empty.
std::optional<double> number_option(std::string_view option, const std::string& text, double least, double most);

/// The options by which users depart from a task's usual recipe.
class RecipeOptions {
 public:
  std::vector<Option> options();

  [[nodiscard]] uint64_t seed() const { return seed_; }
  [[nodiscard]] train::Recipe applied_to(train::Recipe recipe, int64_t examples) const;

 private:
  int steps_ = 0;
  int epochs_ = 0;
  int batch_ = 0;
  int seed_ = 0;
  int validate_every_ = 0;
  std::string optimiser_;
  std::string rate_;
  std::string momentum_;
  std::string decay_;
  std::string schedule_;
  std::string warm_up_;
  std::string patience_;
  bool no_augment_ = false;
  bool freeze_ = false;
};

}  // namespace tercel::cli
