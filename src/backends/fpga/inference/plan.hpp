#pragma once

#include "backends/fpga/inference/tiling.hpp"
#include "backends/fpga/shell/driver.hpp"
#include "runtime/backend.hpp"

namespace tercel::fpga {

/// Savings that can be switched off, to measure them.
struct Savings {
  bool concat_in_place = true;
  bool reuse_in_buffer = true;  ///< A tensor takes the place of those that are no longer needed.
  bool reuse_on_chip = true;    ///< Weights and inputs that are still there are not loaded again.
};

std::unique_ptr<Plan> make_plan(const Graph& graph, std::shared_ptr<Driver> driver, const Machine& machine,
                                const Savings& savings);

}  // namespace tercel::fpga
