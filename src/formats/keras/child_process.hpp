#pragma once

#include <functional>

#include "model/model.hpp"

namespace tercel::keras {

/// Runs `read` in a child process, and passes on its model or its Error. The HDF5 library crashes or loops on some
/// damaged files, and that then becomes an Error too. This contains accidents; it is no sandbox against an attack.
Model in_child_process(const std::function<Model()>& read);

}  // namespace tercel::keras
