#include <gmock/gmock.h>

#include <random>
#include <ranges>

#include "perception/boxes.hpp"
#include "tasks/detector_tiles.hpp"

namespace tercel::test {
namespace {

/// Tiles of a grey frame, and a detector that sees just what lies in each.
class Search {
 public:
  Search(int width, int height, int tile, tasks::Task task = tasks::Task::Detect)
      : pixels_(size_t{1} * width * height),
        frame_{pixels_.data(), width, height, width, PixelFormat::Grey},
        tiles_(recipe_for(tile, task)) {}

  std::span<const Detection> run(const std::vector<Detection>& objects) {
    for (size_t tile = 0, count = tiles_.cut(frame_); tile < count; ++tile) {
      const ImageView view = tiles_.view(tile);
      const auto [top, left] = std::div(view.pixels - frame_.pixels, frame_.stride);
      const Rect seen{1.0F * left, 1.0F * top, 1.0F * view.width, 1.0F * view.height};
      EXPECT_TRUE(left + view.width <= frame_.width && top + view.height <= frame_.height);
      for (Detection part : objects) {
        const Keypoint corner{part.box.left - seen.left, part.box.top - seen.top};
        Rect& box = part.box = perception::intersection(part.box, seen);
        if (perception::area(box) == 0) continue;
        box.left -= seen.left;
        box.top -= seen.top;
        const std::vector<uint8_t> mask(perception::area(box), 1);
        part.mask = {int(box.left), int(box.top), int(box.width), int(box.height), mask};
        part.keypoints = {&corner, 1};
        tiles_.add(tile, {&part, 1});
      }
    }
    return tiles_.merge(0.45F);
  }

 private:
  static tasks::DetectorRecipe recipe_for(int tile, tasks::Task task) {
    tasks::DetectorRecipe recipe{.task = task, .max_detections = 1000, .tiling = {tile}};
    recipe.boxes.selection.canvas.width = recipe.boxes.selection.canvas.height = 64;
    return recipe;
  }

  std::vector<uint8_t> pixels_;
  ImageView frame_;
  tasks::Tiles tiles_;
};

TEST(Tiles, EachObjectOfAnySizeIsFoundOnceAndWhole) {
  std::mt19937 random(3);
  const auto from = [&](int least, int most) { return least + static_cast<int>(random() % (most - least + 1)); };
  for (int trial = 0; trial < 200; ++trial) {
    const int width = from(50, 900);
    const int height = from(50, 600);
    const int tile = from(100, 300);
    std::vector<Detection> objects;
    for (int index = 0; index < 6; ++index) {
      const int across = from(4, index < 3 ? 40 : width);
      const int down = from(4, index < 3 ? 40 : height);
      objects.push_back({index,
                         "",
                         1 - 0.1F * index,
                         {1.0F * from(0, width - across), 1.0F * from(0, height - down), 1.0F * across, 1.0F * down}});
    }
    Search search(width, height, tile);
    const std::span<const Detection> found = search.run(objects);
    ASSERT_EQ(found.size(), objects.size()) << trial;
    for (const auto [got, object] : std::views::zip(found, objects)) {
      ASSERT_EQ(perception::iou(got.box, object.box), 1) << trial << ", object " << object.class_id;
    }
  }
}

TEST(Tiles, NeighboursOfOneClassStayApartAlongASeam) {
  std::vector<Detection> row;
  for (int index = 0; index < 30; ++index) row.push_back({0, "", 0.9F, {20.0F * index, 85, 19, 30}});
  EXPECT_EQ(Search(600, 200, 100).run(row).size(), row.size());
}

TEST(Tiles, MasksAndKeypointsAreInTheFramesPixels) {
  const std::vector<Detection> object{{0, "", 0.9F, {150, 130, 300, 10}}};
  Search segments(900, 400, 100, tasks::Task::Segment);
  const Mask mask = segments.run(object).front().mask;
  EXPECT_EQ(std::tuple(mask.left, mask.top, mask.width, mask.height), std::tuple(150, 130, 300, 10));
  EXPECT_EQ(std::ranges::count(mask.pixels, 1), 3000);

  Search poses(900, 400, 100, tasks::Task::Pose);
  const Keypoint corner = poses.run(object).front().keypoints.front();
  EXPECT_EQ(std::pair(corner.x, corner.y), std::pair(150.0F, 130.0F));
}

}  // namespace
}  // namespace tercel::test
