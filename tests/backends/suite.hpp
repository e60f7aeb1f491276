#pragma once

#include <gtest/gtest.h>

#include <functional>

#include "engine/engine_state.hpp"
#include "support/graphs.hpp"

namespace tercel::test {

struct Device {
  const char* device;
  const char* precision;
};

inline void PrintTo(const Device& target, std::ostream* stream) { *stream << target.device << '_' << target.precision; }

/// One suite holds every device and precision to the plain evaluation of the unoptimised graph.
class EveryBackend : public testing::TestWithParam<Device> {
 protected:
  void SetUp() override;

  static BuildOptions options() { return {.device = GetParam().device, .precision = GetParam().precision}; }
  static bool is_half() { return options().precision == "half"; }
  static Engine engine_for(const Sketch& sketch) { return make_engine(as_model(sketch.graph), options()); }

  /// The promise for fp32, and for half the rounding of a few 16-bit operations.
  static double tolerance() { return is_half() ? 4e-3 : 1e-4; }

  /// Builds a graph from each of `count` seeds, and compares its outputs. TERCEL_TEST_SEEDS multiplies the count.
  static void check(int count, const std::function<std::vector<Expr>(Sketch&)>& build);
  static unsigned seeds(int count);
};

}  // namespace tercel::test
