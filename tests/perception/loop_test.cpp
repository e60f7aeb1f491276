#include <gmock/gmock.h>
#include <unistd.h>

#include <fstream>
#include <random>

#include "perception/histogram.hpp"
#include "tercel/tercel.hpp"

namespace tercel::test {
namespace {

namespace fs = std::filesystem;

/// A loop on one box that is seen in each of 100 frames.
class Loop : public testing::Test {
 protected:
  Loop() {
    fs::create_directories(folder);
    std::ofstream file(options.models[0].detections);
    for (int frame = 1; frame <= 100; ++frame) file << frame << ",-1,10,10,40,80,0.9\n";
  }
  ~Loop() override { fs::remove_all(folder); }

  [[nodiscard]] int64_t lines_written() const {
    std::ifstream file(options.outputs[0]);
    return std::count(std::istreambuf_iterator<char>(file), {}, '\n');
  }

  fs::path folder = fs::path(testing::TempDir()) / ("tercel-loop-" + std::to_string(::getpid()));
  LoopOptions options{
      .models = {{.detections = folder / "det.txt"}}, .cameras = {{}}, .outputs = {folder / "out.jsonl"}};
};

TEST_F(Loop, GivesEachFrameToTheCaller) {
  int64_t next = 0;
  const Health health = PerceptionLoop(options).run([&](const LoopResult& result) {
    EXPECT_EQ(result.frame, next);
    EXPECT_EQ(result.objects.size(), next++ < 2 ? 0U : 1U);
  });
  EXPECT_EQ(std::tuple(next, health.frames, lines_written(), health.complete), std::tuple(100, 100, 100, true));
}

TEST_F(Loop, StopsWithItsOutputsWritten) {
  PerceptionLoop loop(options);
  const Health health = loop.run([&](const LoopResult& result) {
    if (result.sequence == 9) loop.stop();
  });
  EXPECT_EQ(std::tuple(health.frames, lines_written(), health.complete), std::tuple(10, 10, false));
  EXPECT_THROW(loop.run(), Error);
}

TEST_F(Loop, WritesItsOutputsIfTheCallerThrows) {
  const auto give_up = [](const LoopResult& result) {
    if (result.sequence == 9) throw std::logic_error("enough");
  };
  EXPECT_THROW(PerceptionLoop(options).run(give_up), std::logic_error);
  EXPECT_EQ(lines_written(), 10);
}

TEST_F(Loop, APerceptionTakesTheCallersFrames) {
  options.models[0].labels = {"person"};
  Perception perception(options.models, {.range = {Calibration{{{1000, 1000, 50, 50}}}, {{"person", 1.6}}}});
  const ImageView frame{.width = 100, .height = 100};
  std::span<const Track> tracks;
  for (int index = 0; index < 3; ++index) tracks = perception.process(frame, index / 10.0, ImageView{}, index);
  ASSERT_EQ(tracks.size(), 1U);
  EXPECT_NEAR(tracks[0].distance.value().metres, 1000 * 1.6 / 80, 1e-3);
}

TEST(RangeFinder, ReadsEveryPixelFormatAndAStride) {
  constexpr int kWidth = 200;
  constexpr int kStride = 260;
  constexpr int kHeight = 60;
  constexpr int kDisparity = 20;
  std::mt19937 random(4);
  using enum PixelFormat;
  for (const auto& [format, bytes] : {std::pair(Grey, 1), {Nv12, 1}, {Yuyv, 2}, {Rgb, 3}, {Bgra, 4}}) {
    std::vector<uint8_t> wall(2 * kHeight * kStride * bytes);
    std::ranges::generate(wall, std::ref(random));
    RangeFinder finder({Calibration{.left = {{1000, 1000, 100, 30}}, .baseline = 0.1}});
    ASSERT_TRUE(finder.look_at({wall.data(), kWidth, kHeight, kStride * bytes, format},
                               {&wall[kDisparity * bytes], kWidth, kHeight, kStride * bytes, format}));
    EXPECT_NEAR(finder.measure({100, 10, 40, 40}).value().metres, 1000 * 0.1 / kDisparity, 0.02);
    EXPECT_TRUE(finder.measure({150, -50, 500, 500}));
    EXPECT_FALSE(finder.measure({300, 10, 40, 40}));
  }
}

TEST(Histogram, PercentilesAreAtMostTwoPercentHigh) {
  perception::Histogram times;
  for (int time = 1; time <= 1000; ++time) times.add(time);
  for (const double share : {0.001, 0.5, 0.99, 1.0}) {
    EXPECT_GE(times.percentile(share), 1000 * share);
    EXPECT_LE(times.percentile(share), 1020 * share);
  }
}

}  // namespace
}  // namespace tercel::test
