#pragma once

#include <cstddef>
#include <cstdint>

/// What Tercel refuses at once, so that a damaged file cannot exhaust the machine.
namespace tercel::limits {

inline constexpr size_t kRank = 16;
inline constexpr int64_t kTensorElements = (int64_t{1} << 31) - 1;
inline constexpr size_t kNodes = 1'000'000;
inline constexpr int kNesting = 32;

}  // namespace tercel::limits
