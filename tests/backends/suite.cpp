#include "backends/suite.hpp"

#include <cstdlib>

namespace tercel::test {

void EveryBackend::SetUp() {
  if (!is_present(options().device)) GTEST_SKIP() << "this machine has no NVIDIA GPU";
}

unsigned EveryBackend::seeds(int count) {
  const char* factor = std::getenv("TERCEL_TEST_SEEDS");
  return count * (factor != nullptr ? std::stoi(factor) : 1);
}

void EveryBackend::check(int count, const std::function<std::vector<Expr>(Sketch&)>& build) {
  for (unsigned seed = 0; seed < seeds(count); ++seed) {
    Sketch sketch(seed);
    sketch.finish(build(sketch));
    ASSERT_LE(worst_error(engine_for(sketch).run(sketch.inputs), evaluate(sketch.graph, sketch.inputs)), tolerance())
        << "seed " << seed << '\n'
        << to_string(sketch.graph);
  }
}

INSTANTIATE_TEST_SUITE_P(, EveryBackend,
                         testing::Values(Device{"cpu", "fp32"}, Device{"cpu", "half"}, Device{"cuda", "fp32"},
                                         Device{"cuda", "half"}),
                         testing::PrintToStringParamName());

}  // namespace tercel::test
