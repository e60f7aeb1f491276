#pragma once

#include "backends/cuda/bindings.hpp"
#include "runtime/stepper.hpp"

namespace tercel::cuda {

std::unique_ptr<Stepper> make_stepper(Schedule schedule, const Target& target);

}  // namespace tercel::cuda
