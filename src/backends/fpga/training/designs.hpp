#pragma once

#include <optional>

#include "backends/fpga/shell/driver.hpp"
#include "graph/rounding.hpp"

namespace tercel::fpga::training {

/// The training core on "fpga", "fpga-sim" or "fpga-model", in the given format or else that of the design that the
/// options name. The twin has every format, the simulator those of rtl/designs, and a board the one that it holds.
std::shared_ptr<Driver> open_core(std::string_view device, std::optional<FloatFormat> format,
                                  const BoardOptions& options);

/// That of a training core's numbers, whose subnormals are flushed.
FloatFormat format_of(const Design& design);

Twin make_twin(const FloatFormat& format);

}  // namespace tercel::fpga::training
