#pragma once

#include "backends/cpu/machine.hpp"
#include "runtime/backend.hpp"

namespace tercel::cpu {

/// The best of a few brief runs on all threads: a product that stays in the first-level cache, and a sum over memory.
Peaks measure_peaks(const Machine& machine, size_t footprint);

}  // namespace tercel::cpu
