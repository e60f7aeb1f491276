#include "runtime/stepper.hpp"

#include <gtest/gtest.h>

#include "base/numbers.hpp"
#include "engine/devices.hpp"
#include "ops/conv.hpp"
#include "ops/training.hpp"
#include "support/graphs.hpp"
#include "train/differentiate.hpp"

namespace tercel::test {
namespace {

class Steps : public testing::TestWithParam<const char*> {
 protected:
  void SetUp() override {
    if (!is_present(GetParam())) GTEST_SKIP() << "this machine has no NVIDIA GPU";
  }

  /// The state after some steps must be what passing the outputs back to the inputs gives.
  static void check(Sketch& sketch) {
    const size_t first_state = sketch.inputs.size() - sketch.graph.outputs().size();
    const Backends backends = open_device({.device = GetParam(), .precision = "fp32"}, std::make_shared<TuningHints>());
    const auto stepper = dynamic_cast<const Stepping&>(*backends.front()).make_stepper(sketch.graph.clone());
    std::vector<Tensor> inputs = sketch.inputs;
    for (size_t i = first_state; i < inputs.size(); ++i) stepper->write(i - first_state, inputs[i]);
    for (int step = 0; step < 5; ++step) {
      stepper->step(std::span(inputs).first(first_state));
      std::ranges::copy(evaluate(sketch.graph, inputs), inputs.begin() + static_cast<ptrdiff_t>(first_state));
    }
    for (size_t i = first_state; i < inputs.size(); ++i) {
      EXPECT_LE(worst_error(std::vector{stepper->read(i - first_state)}, std::vector{inputs[i]}), 1e-4)
          << "input " << i;
    }
  }
};

TEST_P(Steps, CarryStateThatCannotBeOverwrittenInPlace) {
  Sketch sketch;
  const Expr x = sketch.input({40, 40});
  const Expr a = sketch.input({40, 40});
  const Expr b = sketch.input({40, 40});
  const Expr c = sketch.input({40, 40});
  const Expr d = sketch.input({40, 40});
  const Expr e = sketch.input({40, 40});
  const Expr sum = a + x;
  sketch.finish({sum, b.transpose({1, 0}) - a, d, c, e * sum});
  check(sketch);
}

TEST_P(Steps, PackTheWeightsAgainAfterEachUpdate) {
  for (const bool adam : {false, true}) {
    Sketch sketch;
    const Expr x = sketch.input({4, 16, 9, 9});
    const Expr numbers = sketch.input(make_tensor({kStepNumbers}, std::vector{0.01F, 1.0F, 0.01F, 1.0F, 1.0F, 0.0F}));
    const Expr weights = sketch.input({16, 16, 3, 3}, 0.1F);
    const Expr bias = sketch.input({16});
    const Conv conv{Window(2, WindowAxis::centred(1))};
    const Expr y = x.apply(conv, weights, bias).unary(UnaryKind::Tanh).apply(conv, weights, bias);
    const std::vector<Expr> gradients = train::differentiate(y * y, y.scalar(1), {weights, bias});
    const Update update{{.adam = adam, .decay = 0.1F}};
    Values state{weights, bias};
    for (size_t i = 0; i < gradients.size(); ++i) {
      Values operands{numbers, gradients[i], state[i]};
      while (operands.size() < 3 + update.averages())
        operands.push_back(sketch.input(Tensor(DataType::Float32, state[i]->shape)));
      const Values results = sketch.graph.add_node(make_operator(update), operands);
      state[i] = results.front();
      state.insert(state.end(), results.begin() + 1, results.end());
    }
    sketch.graph.set_outputs(state);
    check(sketch);
  }
}

INSTANTIATE_TEST_SUITE_P(, Steps, testing::Values("cpu", "cuda"), [](const auto& device) { return device.param; });

TEST(Update, LeavesAWeightWhoseGradientOverflowed) {
  for (const float gradient : {INFINITY, -INFINITY, NAN}) {
    float weight = 2;
    float first = 3;
    float second = 4;
    UpdateRule{}.adamw({.rate = 1}, gradient, weight, first, second);
    UpdateRule{}.sgd({.rate = 1}, gradient, weight, first);
    EXPECT_EQ(std::tuple(weight, first, second), std::tuple(2.0F, 3.0F, 4.0F));
  }
}

}  // namespace
}  // namespace tercel::test
