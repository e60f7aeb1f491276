#pragma once

#include <memory>

#include "runtime/backend.hpp"

namespace tercel {

/// The back end that accepts every node. The environment variable TERCEL_CPU_ISA caps its instruction set.
std::unique_ptr<Backend> make_cpu_backend(const BackendOptions& options);

}  // namespace tercel
