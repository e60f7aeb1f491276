#include "train/frames.hpp"

#include <unistd.h>

#include <algorithm>

#include "base/log.hpp"
#include "engine/engine_state.hpp"
#include "media/image.hpp"
#include "ops/image_to_tensor.hpp"
#include "ops/quantise.hpp"
#include "standard/as_model.hpp"
#include "tercel/error.hpp"

namespace tercel::train {
namespace {

Runner make_resizer(const ImageConversion& conversion) {
  Graph graph;
  const ImageConversion levels{.canvas = conversion.canvas, .order = conversion.order, .fill = conversion.fill};
  const Expr image(graph, graph.add(ImageToTensor{levels}, {}));
  const Grid whole{std::vector<float>(image.dim(1), 1), std::vector<float>(image.dim(1), 0)};
  graph.set_outputs({image.apply(Quantise{whole}).transpose({0, 2, 3, 1})});
  return Runner(make_engine(as_model(graph), {.threads = 1}).state().network());
}

}  // namespace

Frames::Frames(const tasks::ImageInput& input, const Variation& variation)
    : input_(input),
      variation_(variation),
      channels_(input.conversion.order == ChannelOrder::Grey ? 1 : 3),
      resizer_(make_resizer(input.conversion)),
      free_bytes_(sysconf(_SC_PHYS_PAGES) / 4 * sysconf(_SC_PAGESIZE)) {}

TensorType Frames::batch_type(int64_t size) const {
  return {DataType::UInt8, {size, input_.conversion.canvas.height, input_.conversion.canvas.width, channels_}};
}

Expr Frames::as_input(const Expr& batch) const {
  // level * scale + offset = (level - zero) * step
  Grid grid;
  for (int channel = 0; channel < channels_; ++channel) {
    grid.steps.push_back(input_.conversion.scale[channel]);
    grid.zeros.push_back(-input_.conversion.offset[channel] / input_.conversion.scale[channel]);
  }
  const Expr image = batch.transpose({0, 3, 1, 2}).apply(Dequantise{grid});
  return input_.channels_last ? image.transpose({0, 2, 3, 1}) : image;
}

void Frames::fit(const ImageView& image, std::span<uint8_t> pixels) const {
  const std::scoped_lock lock(resizing_);
  std::copy_n(resizer_.run({}, tasks::frame_of(image)).front().data<uint8_t>(), pixels.size(), pixels.data());
}

void Frames::vary(const uint8_t* pixels, Random* augmentation, std::span<uint8_t> row) const {
  const auto shift = [&] { return augmentation->below(2 * variation_.shift + 1) - variation_.shift; };
  const int64_t down = augmentation != nullptr ? shift() : 0;
  const int64_t across = augmentation != nullptr ? shift() * channels_ : 0;
  const int64_t height = input_.conversion.canvas.height;
  const int64_t length = std::ssize(row) / height;
  // What a shift uncovers stays as it was.
  for (int64_t y = 0; y < height; ++y) {
    const uint8_t* const from = pixels + std::clamp<int64_t>(y - down, 0, height - 1) * length;
    if (across != 0) std::copy_n(from, length, &row[y * length]);
    std::copy_n(from + std::max<int64_t>(-across, 0), length - std::abs(across),
                &row[y * length + std::max<int64_t>(across, 0)]);
  }
  if (augmentation == nullptr || variation_.brightness == 0) return;
  const auto gain =
      static_cast<uint16_t>(64 * augmentation->uniform(1 - variation_.brightness, 1 + variation_.brightness));
  for (uint8_t& level : row) level = std::min<int16_t>(static_cast<uint16_t>(level * gain + 32) / 64, 255);
}

void Frames::load(const ImageView& image, Random* augmentation, std::span<uint8_t> row) const {
  const Canvas& canvas = input_.conversion.canvas;
  if (channels_ == 1 && image.format == PixelFormat::Grey && image.stride == 0 && image.width == canvas.width &&
      image.height == canvas.height && canvas.crop_fraction == 1) {
    return vary(image.pixels, augmentation, row);
  }
  std::vector<uint8_t> pixels(row.size());
  fit(image, pixels);
  vary(pixels.data(), augmentation, row);
}

bool Frames::load(const std::filesystem::path& file, Random* augmentation, std::span<uint8_t> row) const {
  std::vector<uint8_t> own;
  const std::vector<uint8_t>* pixels = &own;
  std::unique_lock lock(caching_);
  if (const auto found = decoded_.find(file.native()); found != decoded_.end()) {
    pixels = &found->second;
  } else {
    lock.unlock();
    try {
      const media::Image image = media::read_image(file);
      own.resize(row.size());
      fit(image.view(), own);
    } catch (const Error& error) {
      log::warning("{}; it is left out", error.what());
    }
    lock.lock();
    if (std::ssize(own) <= free_bytes_) {
      free_bytes_ -= std::ssize(own);
      pixels = &decoded_.try_emplace(file.native(), std::move(own)).first->second;
    }
  }
  lock.unlock();
  if (!pixels->empty()) vary(pixels->data(), augmentation, row);
  return !pixels->empty();
}

int64_t Frames::damaged() const {
  const std::scoped_lock lock(caching_);
  return std::ranges::count_if(decoded_, [](const auto& entry) { return entry.second.empty(); });
}

}  // namespace tercel::train
