#include "formats/read_model.hpp"

#include <algorithm>
#include <array>

#include "base/fail.hpp"
#include "base/files.hpp"
#include "formats/darknet/darknet.hpp"
#include "formats/engine_file/engine_file.hpp"
#include "formats/keras/keras.hpp"
#include "formats/onnx/onnx.hpp"

namespace tercel {
namespace {

namespace fs = std::filesystem;

struct OtherFormat {
  std::string_view extension;
  std::string_view advice;
};

constexpr std::string_view kFromPyTorch = "PyTorch files hold code; export the model with torch.onnx.export";
constexpr std::string_view kFromTensorRt = "a TensorRT engine cannot be read; give the .onnx that it was built from";

constexpr auto kOtherFormats = std::to_array<OtherFormat>({
    {".tflite", "convert a TensorFlow Lite model first: python -m tf2onnx.convert --tflite MODEL --output model.onnx"},
    {".pb",
     "convert a TensorFlow model first: python -m tf2onnx.convert --saved-model FOLDER --output model.onnx "
     "(--graphdef for a frozen graph)"},
    {".weights", "these are Darknet weights; give the .cfg as the model, and this file with --weights"},
    {".pt", kFromPyTorch},
    {".pth", kFromPyTorch},
    {".engine", kFromTensorRt},
    {".trt", kFromTensorRt},
});

std::string_view advice_for(std::string_view extension) {
  const auto* found = std::ranges::find(kOtherFormats, extension, &OtherFormat::extension);
  if (found != kOtherFormats.end()) return found->advice;
  return "a model's name must end in .onnx, .cfg (Darknet), .h5 or .keras (Keras), or .tercel";
}

FileBytes darknet_weights(const fs::path& cfg, const ReadOptions& options) {
  if (!options.weights.empty()) return map_file(options.weights);
  const fs::path beside = fs::path(cfg).replace_extension(".weights");
  require(fs::exists(beside), "there is no {} beside it; name the weights with --weights", beside.filename().string());
  return map_file(beside);
}

}  // namespace

Model read_model(const fs::path& path, const ReadOptions& options) {
  std::error_code ignored;
  require(!fs::exists(path / "saved_model.pb", ignored), "{}: {}", path.string(), advice_for(".pb"));
  const FileBytes file = map_file(path);
  const std::string extension = extension_of(path);
  return within(path.string(), [&] {
    require(!file.text().starts_with("version https://git-lfs"),
            "this is a Git LFS pointer, not the model; fetch the model with `git lfs pull`");
    require(options.weights.empty() || extension == ".cfg", "only a Darknet .cfg takes separate weights");
    if (extension == ".onnx") return read_onnx(file.bytes, path);
    if (extension == ".cfg") return read_darknet(file.text(), darknet_weights(path, options), options.settings);
    if (extension == ".tercel") return read_engine_file(file);
    if (extension == ".h5" || extension == ".hdf5" || extension == ".keras") {
      return read_keras(file.bytes, options.settings);
    }
    fail("{}", advice_for(extension));
  });
}

}  // namespace tercel
