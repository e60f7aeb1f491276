#pragma once

#include <stdexcept>

namespace tercel {

/// Every failure that Tercel reports. The message names the file, line or node, the cause and the remedy.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace tercel
