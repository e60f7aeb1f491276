#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "report/document.hpp"
#include "sim/drive.hpp"

namespace tercel::sim {

/// A way to spend a number of bits.
struct Style {
  std::string name;
  int uncounted = 0;  ///< How many of its bits are not fraction bits.
  std::map<std::string, std::string> settings;

  /// Every operand, product and sum is rounded, unless the model's settings say otherwise.
  static Style full() { return {"full"}; }
  /// As in the published study: only the operands of convolutions, truncated, and the leading one counts as a bit.
  static Style study() {
    return {"study", 1, {{"accumulator", "fp32"}, {"format.MatMul", "fp32"}, {"rounding", "zero"}}};
  }
};

struct BitSweep {
  std::vector<Trip> trips;
  std::vector<Style> styles;
  int from = 0;
  int to = 0;
  int exponent_bits = 0;
  int threads = 0;

  using MakeEngine = std::function<Engine(const std::string& precision, const std::map<std::string, std::string>&)>;

  [[nodiscard]] int64_t drive_count() const;
  /// Drives every trip in fp32 and in every format. `on_drive` is called after each, by one thread at a time.
  [[nodiscard]] report::Document run(const MakeEngine& make_engine, const std::function<void()>& on_drive) const;
};

}  // namespace tercel::sim
