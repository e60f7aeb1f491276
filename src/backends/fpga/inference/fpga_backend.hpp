#pragma once

#include <map>
#include <memory>
#include <string>

#include "runtime/backend.hpp"

namespace tercel {

/// Whether it is "fpga", "fpga-sim" or "fpga-model".
bool is_fpga(std::string_view device);

/// The int8 core on one of those devices, with the settings whose keys start with "fpga.".
std::unique_ptr<Backend> make_fpga_backend(const std::string& device,
                                           const std::map<std::string, std::string>& settings);

}  // namespace tercel
