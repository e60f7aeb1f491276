// Where weights are kept, which the command line does not show.

#include <gmock/gmock.h>

#include <filesystem>
#include <numeric>

#include "base/numbers.hpp"
#include "formats/engine_file/engine_file.hpp"
#include "formats/model_builder.hpp"
#include "formats/onnx/onnx.hpp"
#include "formats/read_model.hpp"

namespace tercel {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kElements = 3001;

class Weights : public testing::Test {
 protected:
  Weights() {
    std::iota(values.begin(), values.end(), 0.5F);
    const Tensor tensor = make_tensor({kElements}, values);
    ModelBuilder build(model.body);
    const std::string sum =
        build.add("Sum", {build.constant(tensor, "a"), build.constant(tensor, "b"), build.scalar(1)});
    build.output(sum, {.name = "y", .shape = {kElements}});
    fs::create_directories(folder);
  }
  ~Weights() override { fs::remove_all(folder); }

  std::vector<float> values = std::vector<float>(kElements);
  Model model;
  fs::path folder = fs::path(testing::TempDir()) / ("tercel-weights-" + std::to_string(getpid()));
};

TEST_F(Weights, AnEngineMapsThemAlignedAndStoresSharedOnesOnce) {
  write_engine_file(folder / "m.tercel", model);
  const FileBytes file = map_file(folder / "m.tercel");
  const auto constants = read_engine_file(file).body.constants;
  const Tensor& a = constants.at("/a");
  EXPECT_EQ(values_of<float>(a), values);
  EXPECT_EQ(a.data(), constants.at("/b").data());
  EXPECT_TRUE(a.data() > file.bytes.data() && a.data() < &file.bytes.back());
  EXPECT_EQ(reinterpret_cast<uintptr_t>(a.data()) % 64, 0);
}

TEST_F(Weights, AnOnnxFileKeepsThemOutsideOnlyPastItsLimit) {
  write_onnx(folder / "m.onnx", model);
  EXPECT_FALSE(fs::exists(folder / "m.onnx.data"));

  write_onnx(folder / "m.onnx", model, kElements * sizeof(float));
  EXPECT_LT(fs::file_size(folder / "m.onnx"), 1000);
  const auto constants = read_model(folder / "m.onnx").body.constants;
  EXPECT_EQ(values_of<float>(constants.at("/a")), values);
  EXPECT_EQ(values_of<float>(constants.at("/b")), values);
  EXPECT_THAT(values_of<float>(constants.at("/constant")), testing::ElementsAre(1));
}

}  // namespace
}  // namespace tercel
