#include "backends/suite.hpp"

namespace tercel::test {
namespace {

/// Declines a third of what its back end would take.
class Choosy final : public Backend {
 public:
  explicit Choosy(std::shared_ptr<const Backend> inner) : inner_(std::move(inner)) {}

  [[nodiscard]] std::string_view name() const override { return inner_->name(); }
  [[nodiscard]] bool accepts(const Node& node) const override { return node.id % 3 != 0 && inner_->accepts(node); }
  [[nodiscard]] std::unique_ptr<Plan> compile(Graph graph) const override { return inner_->compile(std::move(graph)); }
  [[nodiscard]] std::unique_ptr<Lane> make_lane() const override { return inner_->make_lane(); }

 private:
  std::shared_ptr<const Backend> inner_;
};

TEST_P(EveryBackend, RandomNetworksUnderAnyPlacement) {
  for (unsigned seed = 0; seed < seeds(150); ++seed) {
    Sketch sketch(seed);
    add_random_network(sketch, static_cast<int>(sketch.between(1, 24)));
    std::shared_ptr<const Program> program = engine_for(sketch).state().network();
    if (seed % 3 == 0) {
      Backends backends = program->target().backends;
      backends.front() = std::make_shared<Choosy>(backends.front());
      program = std::make_shared<Program>(std::make_shared<Model::Body>(program->body()), Target{backends});
    }
    Runner runner(program);
    // The first run leaves other numbers all over the arena.
    runner.run(std::vector{sketch.noise(sketch.inputs[0].shape(), 3)});
    // A small output can be the difference of large numbers, which 16 bits do not hold.
    ASSERT_LE(worst_error(runner.run(sketch.inputs), evaluate(sketch.graph, sketch.inputs)), is_half() ? 3e-2 : 1e-4)
        << "seed " << seed << '\n'
        << to_string(sketch.graph);
  }
}

}  // namespace
}  // namespace tercel::test
