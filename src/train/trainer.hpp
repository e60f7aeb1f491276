#pragma once

#include <filesystem>
#include <functional>

#include "tercel/engine.hpp"
#include "train/task.hpp"

namespace tercel::train {

struct RunOptions {
  /// What to do with a checkpoint that is already there.
  enum class Earlier : uint8_t {
    ResumeIfSame,  ///< One from another recipe, network or data set is an error.
    Resume,
    Overwrite,
  };

  BuildOptions device;
  std::filesystem::path checkpoint;
  Earlier earlier = Earlier::ResumeIfSame;
  /// Asked after each step whether to save a checkpoint and return.
  std::function<bool()> pause = [] { return false; };
};

struct Outcome {
  Model model;  ///< With the best weights so far, or without validation the last.
  report::Document report;
  bool finished = true;  ///< If so, the checkpoint is of no more use.
};

/// Throws if the loss is no longer finite, and then leaves the last checkpoint from before that.
Outcome train(const Task& task, const Recipe& recipe, const RunOptions& options);

/// Times a step on one batch that is already on the device, and each of its kernels.
report::Document profile_step(const Task& task, const Recipe& recipe, const BuildOptions& options);

}  // namespace tercel::train
