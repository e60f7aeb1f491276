#pragma once

#include "train/learner.hpp"

namespace tercel::train {

/// A task's usual recipe as the FPGA's training core can follow it: plain SGD, one example at a time.
Recipe recipe_for_fpga(Recipe usual);

/// Learns on the training core of the device that the options name. `host` prepares the examples.
/// Throws, with the layer or the option, for what the core cannot do.
std::unique_ptr<Learner> make_fpga_learner(const Lesson& lesson, const Target& host, const BuildOptions& options,
                                           const FloatFormat& format);

}  // namespace tercel::train
