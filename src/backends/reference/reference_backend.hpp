#pragma once

#include <memory>

#include "runtime/backend.hpp"

namespace tercel {

/// The oracle: each operator's plain evaluation, with no lowering, no views and no planned memory. It accepts every
/// node, and allocates as it goes.
std::unique_ptr<Backend> make_reference_backend();

}  // namespace tercel
