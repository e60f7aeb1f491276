#pragma once

#include "runtime/backend.hpp"
#include "runtime/stepper.hpp"

namespace tercel::cpu {

/// For a plan whose last `carried` inputs it overwrites itself.
std::unique_ptr<Stepper> make_stepper(std::unique_ptr<Plan> plan, std::unique_ptr<Lane> lane, size_t carried);

}  // namespace tercel::cpu
