#pragma once

#include <cstddef>
#include <string_view>

#include "base/fail.hpp"

namespace tercel {

/// Bounds the memory that a file can ask for, where a few of its bytes can stand for many.
class Allowance {
 public:
  /// `what` is a literal, such as "the sparse tensors".
  Allowance(std::string_view what, size_t limit) : what_(what), limit_(limit) {}

  void spend(size_t bytes) {
    require(bytes <= limit_ - spent_, "{} are past the limit of {} MiB", what_, limit_ >> 20U);
    spent_ += bytes;
  }

 private:
  std::string_view what_;
  size_t limit_;
  size_t spent_ = 0;
};

}  // namespace tercel
