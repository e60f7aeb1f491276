#include "tercel/pilot.hpp"

#include <gtest/gtest.h>

#include "engine/engine_state.hpp"
#include "formats/model_builder.hpp"
#include "support/allocations.hpp"
#include "tasks/pilot_recipe.hpp"

namespace tercel::test {
namespace {

/// Steers by its frame's mean red, and opens the throttle by the mean green.
Model colour_model(const Shape& input, bool softmax = false) {
  Model model;
  ModelBuilder build(model.body);
  const std::string image = build.input({"image", DataType::Float32, input});
  const std::string row = build.slice(build.reshape(build.add("GlobalAveragePool", {image}), {-1, 3}), 1, 0, 2);
  build.output(softmax ? build.add("Softmax", {row}) : row, {"controls", DataType::Float32, {input[0], 2}});
  return model;
}

TEST(Pilot, SeesRgbFromZeroToOneAndAllocatesNothing) {
  Pilot pilot(make_engine(colour_model({kOpenDimension, 3, kOpenDimension, kOpenDimension})));
  const std::array<uint8_t, 3> bgr{0, 51, 102};
  pilot.infer(ImageView{bgr.data(), 1, 1});
  const int64_t before = allocation_count();
  const Controls controls = pilot.infer(ImageView{bgr.data(), 1, 1});
  EXPECT_EQ(allocation_count(), before);
  EXPECT_NEAR(controls.steering, 0.4, 1e-4);
  EXPECT_NEAR(controls.throttle, 0.2, 1e-4);
}

TEST(Pilot, IsToldFromAClassifierOfTwoClasses) {
  EXPECT_TRUE(tasks::is_pilot(colour_model({1, 3, 120, 160})));
  EXPECT_FALSE(tasks::is_pilot(colour_model({1, 3, 120, 160}, /*softmax=*/true)));
  Model square = colour_model({1, 3, 224, 224});
  EXPECT_FALSE(tasks::is_pilot(square));
  square.metadata["tercel.task"] = "pilot";
  EXPECT_TRUE(tasks::is_pilot(square));
}

// Donkey Car's bins are 2 / 14 apart for the steering, and 0.8 / 20 for the throttle.
TEST(Bins, AreDonkeyCars) {
  for (int bin = 0; bin < 15; ++bin) {
    EXPECT_NEAR(tasks::kSteeringBins.value_of(bin), bin / 7.0 - 1, 1e-6);
    for (const float miss : {-0.07F, 0.07F}) EXPECT_EQ(tasks::kSteeringBins.bin_of(bin / 7.0F - 1 + miss), bin);
  }
  for (int bin = 0; bin < 20; ++bin) {
    EXPECT_NEAR(tasks::kThrottleBins.value_of(bin), bin * 0.04, 1e-6);
    for (const float miss : {-0.019F, 0.019F}) EXPECT_EQ(tasks::kThrottleBins.bin_of(bin * 0.04F + miss), bin);
  }
  EXPECT_EQ(tasks::kSteeringBins.bin_of(0.5F), 10);
  EXPECT_EQ(tasks::kThrottleBins.bin_of(-1), 0);
  EXPECT_EQ(tasks::kThrottleBins.bin_of(1), 19);
}

}  // namespace
}  // namespace tercel::test
