#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <atomic>
#include <thread>

#include "backends/suite.hpp"
#include "base/numbers.hpp"
#include "engine/engine_state.hpp"
#include "formats/model_builder.hpp"
#include "support/allocations.hpp"
#include "tasks/detector_recipe.hpp"
#include "tercel/tercel.hpp"

namespace tercel::test {
namespace {

using testing::FloatNear;
using testing::HasSubstr;
using testing::Pointwise;
using testing::ThrowsMessage;

/// Shows what it sees: each pixel of its 2x2 input is a box whose score is that pixel's red level / 256, and whose
/// class is its blue level.
Engine pixel_detector(BuildOptions options) {
  Model model;
  ModelBuilder build(model.body);
  const std::string pixels =
      build.transpose(build.reshape(build.input({.name = "image", .shape = {1, 3, 2, 2}}), {3, 4}), {1, 0});
  const std::string boxes =
      build.constant(make_tensor<float>({4, 4}, {0, 0, 1, 1, 1, 0, 2, 1, 0, 1, 1, 2, 1, 1, 2, 2}));
  build.output(
      build.concat({boxes, build.affine(build.slice(pixels, 1, 0, 1), 1.0F / 256), build.slice(pixels, 1, 2, 3)}, 1),
      {.name = "rows", .shape = {4, 6}});
  options.settings = {{"family", "yolov10"}, {"std", "1"}};
  return make_engine(model, options);
}

/// The red levels, from the last box to the best.
std::vector<float> levels_of(std::span<const Detection> detections) {
  std::vector<float> levels;
  for (const Detection& found : detections) levels.insert(levels.begin(), found.score * 256);
  return levels;
}

TEST_P(EveryBackend, ARegionOfAnImageKeepsItsStride) {
  std::vector<uint8_t> image;
  for (uint8_t level = 0; level < 16; ++level) image.insert(image.end(), 3, level);
  Detector detector(pixel_detector(options()));
  const ImageView middle{.pixels = &image[15], .width = 2, .height = 2, .stride = 12};
  EXPECT_THAT(levels_of(detector.infer(middle, 0)), Pointwise(FloatNear(1e-3), {5, 6, 9, 10}));
}

TEST_P(EveryBackend, EveryPixelFormatGivesItsColours) {
  Detector detector(pixel_detector(options()));
  const std::array<uint8_t, 4> pixel{10, 20, 30, 40};
  using enum PixelFormat;
  for (const auto& [format, red, blue] :
       {std::tuple(Bgr, 30, 10), {Bgra, 30, 10}, {Rgb, 10, 30}, {Rgba, 10, 30}, {Grey, 10, 10}}) {
    const Detection found = detector.infer(ImageView{pixel.data(), 1, 1, 0, format}, 0).front();
    EXPECT_FLOAT_EQ(found.score * 256, red);
    EXPECT_EQ(found.class_id, blue);
  }
}

TEST_P(EveryBackend, ADetectorAllocatesNothingForFramesOfAnySize) {
  const std::vector<uint8_t> pixels(60 * 60 * 3, 128);
  const ImageView large{pixels.data(), 60, 60};
  const ImageView small{pixels.data(), 8, 8};
  Detector detector(pixel_detector(options()));
  detector.infer(large);
  const int64_t before = allocation_count();
  const float small_width = detector.infer(small, 0.1F).front().box.width;
  const float large_width = detector.infer(large, 0.2F).front().box.width;
  EXPECT_EQ(allocation_count(), before);
  EXPECT_EQ(small_width, 4);
  EXPECT_EQ(large_width, 30);
}

TEST_P(EveryBackend, DetectorsInThreadsShareAnEngine) {
  const Engine engine = pixel_detector(options());
  std::atomic<int> wrong = 0;
  {
    std::vector<std::jthread> threads;
    for (const uint8_t level : {1, 2, 3, 4}) {
      threads.emplace_back([&, level] {
        const ImageView image{&level, 1, 1, 0, PixelFormat::Grey};
        Detector detector(engine);
        for (int run = 0; run < 200; ++run) wrong += detector.infer(image, 0).front().class_id != level ? 1 : 0;
      });
    }
  }
  EXPECT_EQ(wrong, 0);
  const auto program = [&] { return tasks::detector_program(engine, tasks::detector_recipe(engine.state().model())); };
  EXPECT_EQ(program(), program());
}

TEST_P(EveryBackend, OneThreadKeepsSeveralDetectorsInFlight) {
  const Engine engine = pixel_detector(options());
  std::array detectors{Detector(engine), Detector(engine), Detector(engine)};
  const std::shared_ptr<uint8_t[]> levels = engine.allocate(detectors.size());
  for (int round = 0; round < 20; ++round) {
    for (int i = 0; i < 3; ++i) {
      levels[i] = static_cast<uint8_t>(1 + round + i);
      detectors.at(i).submit(ImageView{&levels[i], 1, 1, 0, PixelFormat::Grey}, 0);
    }
    EXPECT_THAT([&] { detectors[0].infer(ImageView{levels.get(), 1, 1}); }, ThrowsMessage<Error>(HasSubstr("waited")));
    for (int i = 3; i-- > 0;) EXPECT_EQ(detectors.at(i).wait().front().class_id, 1 + round + i);
  }
  EXPECT_THAT([&] { detectors[0].wait(); }, ThrowsMessage<Error>(HasSubstr("nothing was submitted")));
  detectors[0].submit(ImageView{levels.get(), 1, 1});  // It may be destroyed while it is busy.
}

TEST(Detector, RefusesBadArguments) {
  Detector detector(pixel_detector({}));
  const std::array<uint8_t, 12> pixels{};
  const auto infer = [&](const ImageView& image, float threshold) {
    return [&, image, threshold] { detector.infer(image, threshold); };
  };
  EXPECT_THAT(infer({}, 0), ThrowsMessage<Error>(HasSubstr("empty")));
  EXPECT_THAT(infer({pixels.data(), 2, 2, 2}, 0), ThrowsMessage<Error>(HasSubstr("stride")));
  EXPECT_THAT(infer({pixels.data(), 3, 2, 0, PixelFormat::Nv12}, 0), ThrowsMessage<Error>(HasSubstr("even")));
  EXPECT_THAT(infer({pixels.data(), 2, 2}, 50), ThrowsMessage<Error>(HasSubstr("from 0 to 1")));
}

}  // namespace
}  // namespace tercel::test
