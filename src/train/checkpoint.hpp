#pragma once

#include <array>
#include <filesystem>
#include <limits>
#include <string>
#include <vector>

#include "model/model.hpp"

namespace tercel::train {

/// All that a run needs in order to go on exactly as it would have.
struct Checkpoint {
  /// Saved as they lie: a change here is a change of the file format.
  struct Numbers {
    double step = 0;  ///< Those that are done.
    double seconds = 0;
    double best_step = 0;
    double best_loss = std::numeric_limits<double>::infinity();
    double best_error = std::numeric_limits<double>::infinity();
    double idle_validations = 0;  ///< Since the best.
    double loss_scale = 1;
    double steps_at_scale = 0;
    double overflowed = 0;
    double loss_sum = 0;  ///< Since the history's last training loss.
    double loss_steps = 0;
  };

  std::string identity;  ///< Of the recipe, the network and the data.
  Numbers numbers;
  std::vector<Tensor> state;                       ///< The learner's.
  std::vector<Tensor> best;                        ///< The parameters at the best validation.
  std::vector<std::array<double, 2>> losses;       ///< Step and loss.
  std::vector<std::array<double, 3>> validations;  ///< Step, loss and error.
};

/// An engine file of `model`, with the rest among its constants. Written atomically.
void write_checkpoint(const std::filesystem::path& path, const Checkpoint& checkpoint, Model model);
Checkpoint read_checkpoint(const std::filesystem::path& path);
/// Removes what a checkpoint holds besides its model.
void strip_checkpoint(Model& model);

}  // namespace tercel::train
