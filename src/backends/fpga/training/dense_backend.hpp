#pragma once

#include <map>
#include <memory>
#include <string>

#include "runtime/backend.hpp"

namespace tercel {

/// The training core's forward pass on one of the FPGA's devices, for dense networks in floats.
std::unique_ptr<Backend> make_fpga_dense_backend(const std::string& device,
                                                 const std::map<std::string, std::string>& settings);

}  // namespace tercel
