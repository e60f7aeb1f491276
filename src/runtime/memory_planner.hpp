#pragma once

#include <cstddef>

#include "runtime/schedule.hpp"

namespace tercel {

struct MemoryRules {
  size_t alignment = 64;
  /// Steps may run side by side, so space is reused only between those that their predecessors order.
  bool concurrent = false;
  /// The device reaches only the arena, so inputs, outputs and constants have places there too, which they keep.
  bool holds_all = false;
  /// Whether space is ever reused. Switching that off shows what it saves.
  bool reuses = true;
};

/// Places the arena's buffers and each step's scratch, and sets the arena's size.
void plan_memory(Schedule& schedule, const MemoryRules& rules);

}  // namespace tercel
