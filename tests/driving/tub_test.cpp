#include "data/tub.hpp"

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include <fstream>

#include "data/tub_writer.hpp"
#include "tercel/error.hpp"

namespace tercel::data {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

class Tubs : public testing::Test {
 protected:
  void SetUp() override { fs::create_directories(folder); }
  void TearDown() override { fs::remove_all(folder); }

  void put(const fs::path& name, const std::string& text) const {
    fs::create_directories((folder / name).parent_path());
    std::ofstream(folder / name, std::ios::binary) << text;
  }
  void put_manifest(const std::string& contents) const { put("manifest.json", "[]\n[]\n{}\n{}\n" + contents); }

  /// A record that steers by its own number, with its image.
  [[nodiscard]] std::string record(int number, const fs::path& images = "images") const {
    put(images / fmt::format("{}.jpg", number), "picture");
    return fmt::format(R"({{"user/throttle": 0.5, "cam/image_array": "{0}.jpg", "user/angle": {0}}})", number);
  }

  static std::vector<float> steering_of(const Tub& tub) {
    std::vector<float> all(tub.records.size());
    std::ranges::transform(tub.records, all.begin(), &TubRecord::steering);
    return all;
  }

  fs::path folder = fs::path(testing::TempDir()) / ("tercel-tub-" + std::to_string(getpid()));
};

TEST_F(Tubs, Version2SkipsAndCountsWhatIsDeletedOrDamaged) {
  put_manifest(R"({"paths": ["catalog_0.catalog", "b.catalog", "empty.catalog"], "deleted_indexes": [1, 4]})");
  put("catalog_0.catalog", "\xEF\xBB\xBF" + record(0) + "\r\n" + record(1) + "\r\n" + record(2) + "\r\n");
  put("b.catalog", record(3) + "\n" + record(4) + "\n" + record(5) + "\n" + record(6) + "\n" +
                       R"({"cam/image_array": "6.jpg", "user/angle": null})" + "\n" + record(8).substr(0, 30) +
                       std::string(9, '\0'));
  put("empty.catalog", "");
  put("._catalog_0.catalog", "from a Mac");
  fs::remove(folder / "images/2.jpg");
  put("images/5.jpg", "");

  const Tub tub = read_tub(folder);
  EXPECT_THAT(steering_of(tub), ElementsAre(0, 3, 6));
  EXPECT_EQ(tub.records[1].image, folder / "images/3.jpg");
  EXPECT_THAT((std::array{tub.deleted, tub.torn, tub.missing, tub.unlabelled}), ElementsAre(2, 1, 2, 1));
}

TEST_F(Tubs, Version1IsInNumericalOrder) {
  for (const int number : {100, 9, 10, 11}) put(fmt::format("record_{}.json", number), record(number, ""));
  put("record_101.json", "");
  put("._record_9.json", "from a Mac");
  put("exclude.json", "[11]");
  const Tub tub = read_tub(folder);
  EXPECT_THAT(steering_of(tub), ElementsAre(9, 10, 100));
  EXPECT_THAT((std::array{tub.deleted, tub.torn}), ElementsAre(1, 1));
}

TEST_F(Tubs, WhatCannotBeReadIsNamed) {
  const auto refusal = [](const char* words) { return ThrowsMessage<Error>(HasSubstr(words)); };
  const auto read = [&] { read_tub(folder); };
  EXPECT_THAT(read, refusal("is not a tub"));
  put("catalog_0.catalog", record(0));
  put_manifest(R"({"paths": ["catal)");
  EXPECT_THAT(read, refusal("the fifth line"));
  put_manifest(R"({"paths": ["catalog_7.catalog"]})");
  EXPECT_THAT(read, refusal("catalog_7.catalog: No such file"));
  put_manifest(R"({"paths": ["catalog_0.catalog"], "deleted_indexes": ["0"]})");
  EXPECT_THAT(read, refusal("whole numbers"));
  put_manifest(R"({"paths": ["catalog_0.catalog"], "deleted_indexes": [0]})");
  EXPECT_THAT(read, refusal("1 deleted record"));
}

TEST_F(Tubs, AWriterThatIsCutShortLeavesItsWholeCatalogs) {
  TubWriter writer(folder, 20);
  for (int i = 0; i < 1002; ++i) writer.add("picture", static_cast<float>(i) / 1002, 0.25F);
  EXPECT_EQ(read_tub(folder).records.size(), 1000);
  writer.finish();
  const Tub tub = read_tub(folder);
  ASSERT_EQ(tub.records.size(), 1002);
  EXPECT_EQ(tub.records[1001].steering, 1001.0F / 1002);
  EXPECT_EQ(tub.records[1001].throttle, 0.25F);
}

}  // namespace
}  // namespace tercel::data
