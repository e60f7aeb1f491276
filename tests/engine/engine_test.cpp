#include <gmock/gmock.h>

#include <cmath>

#include "base/numbers.hpp"
#include "engine/engine_state.hpp"
#include "support/graphs.hpp"
#include "tercel/custom_operator.hpp"
#include "tercel/error.hpp"

namespace tercel::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

/// The nodes read "x" and end in "y".
Model model_of(const Shape& input, std::vector<Model::Node> nodes) {
  for (Model::Node& node : nodes) node.opset = 17;
  return {{.inputs = {{"x", DataType::Float32, input}},
           .outputs = {{.name = "y", .ranked = false}},
           .nodes = std::move(nodes)}};
}

Model flattener(const Shape& input) {
  return model_of(input, {{.type = "Flatten", .inputs = {"x"}, .outputs = {"y"}}});
}

TEST(Engine, RunsOpenDimensionsAtMoreSizesThanItKeeps) {
  Context context(make_engine(flattener({1, kOpenDimension, 2})));
  Sketch sketch;
  for (int run = 0; run < 60; ++run) {
    const Tensor x = sketch.noise({1, sketch.between(0, 12), 2});
    ASSERT_EQ(worst_error(context.run(std::array{x}), std::array{x.reshaped({1, x.size()})}), 0);
  }
}

TEST(Engine, TakesAnotherShapeOnlyWhenBuiltForIt) {
  const std::vector inputs{Tensor(DataType::Float32, {1, 4, 2})};
  EXPECT_THAT([&] { return make_engine(flattener({1, 3, 2})).run(inputs); },
              ThrowsMessage<Error>(HasSubstr("must be 1x3x2, not 1x4x2")));
  const Engine engine = make_engine(flattener({1, 3, 2}), {.shapes = {{"", {1, 4, 2}}}});
  EXPECT_THAT(engine.outputs()[0].shape, ElementsAre(1, 8));
  EXPECT_THAT(engine.run(inputs)[0].shape(), ElementsAre(1, 8));
}

TEST(Engine, NamesEveryUnsupportedOperator) {
  const Model model = model_of({1}, {{.type = "Foo", .inputs = {"x"}, .outputs = {"a"}},
                                     {.type = "org.Bar", .inputs = {"a"}, .outputs = {"y"}}});
  EXPECT_THAT([&] { make_engine(model); }, ThrowsMessage<Error>(HasSubstr("Foo, org.Bar")));
}

TEST(Engine, NamesTheNodeWhoseShapesDoNotFit) {
  const Model model = model_of({2, 3}, {{.name = "square", .type = "MatMul", .inputs = {"x", "x"}, .outputs = {"y"}}});
  EXPECT_THAT([&] { make_engine(model); },
              ThrowsMessage<Error>(AllOf(HasSubstr("square (MatMul)"), HasSubstr("2x3 by 2x3"))));
}

TEST(Engine, GoesOnAfterARunFails) {
  Model model = model_of({1}, {{.type = "Gather", .inputs = {"table", "x"}, .outputs = {"y"}}});
  model.body.inputs[0].type = DataType::Int64;
  model.body.constants["table"] = make_tensor({2}, std::vector<float>{5, 7});
  Context context(make_engine(model));
  const auto look_up = [&](int64_t index) {
    return *context.run(std::array{make_tensor({1}, std::vector{index})})[0].data<float>();
  };
  EXPECT_THAT([&] { look_up(2); }, ThrowsMessage<Error>(HasSubstr("index 2 is outside")));
  EXPECT_EQ(look_up(-1), 7);
}

TEST(Engine, FollowsAnInputThatDecidesAShape) {
  Model model = model_of({2}, {{.type = "ConstantOfShape", .inputs = {"x"}, .outputs = {"y"}}});
  model.body.inputs[0].type = DataType::Int64;
  Context context(make_engine(model));
  Tensor sizes(DataType::Int64, {2});
  for (const int64_t rows : {2, 3, 2}) {
    sizes.data<int64_t>()[0] = rows;
    sizes.data<int64_t>()[1] = 4;
    EXPECT_THAT(context.run(std::array{sizes})[0].shape(), ElementsAre(rows, 4));
  }
}

TEST(Engine, RunsACustomOperatorWithItsAttributes) {
  const CustomOperator shift{
      .infer = [](auto inputs, const Attributes& /*attributes*/) { return std::vector{inputs[0]}; },
      .run_cpu =
          [](std::span<const Tensor> inputs, std::span<Tensor> outputs, const Attributes& attributes) {
            for (int64_t i = 0; i < inputs[0].size(); ++i)
              outputs[0].data<float>()[i] = inputs[0].data<float>()[i] + *attributes.at("by").data<float>();
          }};
  register_operator("test.Shift", shift);
  EXPECT_THROW(register_operator("test.Shift", shift), Error);
  const Model model =
      model_of({2, 2}, {{.type = "Transpose", .inputs = {"x"}, .outputs = {"t"}},
                        {.type = "test.Shift", .inputs = {"t"}, .outputs = {"a"}, .attributes = {{"by", 10.0F}}},
                        {.type = "test.Shift", .inputs = {"t"}, .outputs = {"b"}, .attributes = {{"by", 100.0F}}},
                        {.type = "Add", .inputs = {"a", "b"}, .outputs = {"y"}}});
  const std::vector<Tensor> outputs = make_engine(model).run({make_tensor({2, 2}, std::vector<float>{1, 2, 3, 4})});
  EXPECT_THAT(values_of<float>(outputs[0]), ElementsAre(112, 116, 114, 118));
}

TEST(Convert, RoundsOnceAndSaturates) {
  const auto through = [](double value, DataType type) {
    return values_of<double>(make_tensor({}, std::vector{value}, type))[0];
  };
  // Just above a tie in 16 bits, though a tie once rounded to 32.
  EXPECT_EQ(through(1 + 0x1p-11 + 0x1p-40, DataType::Float16), 1 + 0x1p-10);
  EXPECT_EQ(through(1 + 0x1p-11, DataType::Float16), 1);
  EXPECT_EQ(through(1 + 0x1p-8 + 0x1p-40, DataType::BFloat16), 1 + 0x1p-7);
  EXPECT_EQ(through(1e30, DataType::Int32), INT32_MAX);
  EXPECT_EQ(through(-1.9, DataType::Int8), -1);
  EXPECT_EQ(through(NAN, DataType::Int64), 0);
}

}  // namespace
}  // namespace tercel::test
