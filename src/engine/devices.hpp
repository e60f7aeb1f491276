#pragma once

#include "runtime/partition.hpp"
#include "tercel/engine.hpp"

namespace tercel {

/// Empty for a device that leaves it to the model.
std::string_view usual_precision_of(std::string_view device);

/// The device that the options name, then those that take what it declines. Throws if it is absent.
Backends open_device(const BuildOptions& options, const std::shared_ptr<TuningHints>& hints);

}  // namespace tercel
