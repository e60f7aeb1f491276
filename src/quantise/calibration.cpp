#include <algorithm>

#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/log.hpp"
#include "formats/npy.hpp"
#include "media/image.hpp"
#include "ops/views.hpp"
#include "quantise/quantise.hpp"
#include "tasks/preprocessor.hpp"

namespace tercel::quantise {
namespace {

namespace fs = std::filesystem;
using Files = std::vector<fs::path>;

/// More change the result too little to be worth their time.
constexpr size_t kMostSamples = 256;

Calibration from_images(const Model& model, const Files& files) {
  return {files.size(), [preprocessor = std::make_shared<tasks::Preprocessor>(model), files](size_t index) {
            return preprocessor->inputs_for(media::read_image(files[index]).view());
          }};
}

/// The files, by name, are the model's inputs in turn. A file may stack several along its first axis.
Calibration from_arrays(const Model& model, const Files& files) {
  const std::vector<TensorInfo>& inputs = model.body.inputs;
  require(!inputs.empty() && files.size() % inputs.size() == 0,
          "the model has {} inputs, and there are {} .npy files; name them so that each sample's follow one another",
          inputs.size(), files.size());
  std::vector<std::pair<size_t, int64_t>> samples;  // The first file, and the place in a stack or -1.
  for (size_t first = 0; first < files.size(); first += inputs.size()) {
    const Shape shape = read_npy(files[first]).shape();
    const bool stacked =
        !shape.empty() && shape.size() == inputs[0].shape.size() && inputs[0].shape[0] <= 1 && shape[0] > 1;
    for (int64_t i = 0; i < (stacked ? shape[0] : 1); ++i) samples.emplace_back(first, stacked ? i : -1);
  }
  const auto read = [files, samples, count = inputs.size()](size_t index) {
    const auto [first, place] = samples[index];
    std::vector<Tensor> tensors;
    for (const fs::path& file : std::span(files).subspan(first, count)) {
      Tensor& tensor = tensors.emplace_back(read_npy(file));
      if (place < 0) continue;
      tensor = within(file.string(), [&] {
        require(!tensor.shape().empty(), "it is no stack, as the first input is");
        return make_operator(Slice::along(tensor.shape(), 0, place, 1))->apply({&tensor, 1}).front();
      });
    }
    return tensors;
  };
  return {samples.size(), [read, files, samples, usual = read(0)](size_t index) {
            std::vector<Tensor> tensors = read(index);
            require(std::ranges::equal(tensors, usual, {}, type_of, type_of), "{}: its type or shape is not that of {}",
                    files[samples[index].first].string(), files[0].string());
            return tensors;
          }};
}

}  // namespace

Calibration read_calibration(const Model& model, const fs::path& folder) {
  require(fs::is_directory(folder), "{}: the calibration data must be a folder", folder.string());
  Files images;
  Files arrays;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
    if (entry.is_directory() || entry.path().filename().string().starts_with('.')) continue;
    if (media::has_image_extension(entry.path())) images.push_back(entry.path());
    if (extension_of(entry.path()) == ".npy") arrays.push_back(entry.path());
  }
  require(!images.empty() || !arrays.empty(), "{}: no images or .npy files to calibrate on", folder.string());
  require(images.empty() || arrays.empty(), "{}: it has both images and .npy files; calibrate on one kind",
          folder.string());
  std::ranges::sort(images);
  std::ranges::sort(arrays);
  Calibration all = arrays.empty() ? from_images(model, images) : from_arrays(model, arrays);
  if (all.count <= kMostSamples) return all;
  log::info("calibrating on {} of the {} samples, spread evenly", kMostSamples, all.count);
  return {kMostSamples, [all](size_t index) { return all.inputs(index * all.count / kMostSamples); }};
}

}  // namespace tercel::quantise
