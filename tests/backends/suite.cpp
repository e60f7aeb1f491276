#include "backends/suite.hpp"

#include <cstdlib>
#include <filesystem>

namespace tercel::test {

void EveryBackend::SetUp() {
  if (options().device == "cuda" && !std::filesystem::exists("/dev/nvidiactl"))
    GTEST_SKIP() << "this machine has no NVIDIA GPU";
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
                         testing::Values(Target{"cpu", "fp32"}, Target{"cpu", "half"}, Target{"cuda", "fp32"},
                                         Target{"cuda", "half"}),
                         testing::PrintToStringParamName());

}  // namespace tercel::test
