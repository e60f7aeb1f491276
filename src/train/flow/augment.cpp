#include "train/flow/augment.hpp"

#include <algorithm>

#include "ops/scene_math.hpp"

namespace tercel::train {
namespace {

using scene::Affine;
using scene::Point;

/// For each of red, green and blue, what becomes of each level.
using Tones = std::array<std::array<uint8_t, 256>, 3>;

Tones make_tones(const scene::Colour& gains, float contrast, float gamma) {
  Tones tones{};
  for (int channel = 0; channel < 3; ++channel) {
    for (int level = 0; level < 256; ++level) {
      const float changed = gains[channel] * (0.5F + contrast * (std::pow(level / 255.0F, gamma) - 0.5F));
      tones[channel][level] = static_cast<uint8_t>(std::lround(255 * std::clamp(changed, 0.0F, 1.0F)));
    }
  }
  return tones;
}

template <typename Visit>
void for_each_source(const flow::Size& size, const Affine& source, const Visit& visit) {
  for (int y = 0; y < size.height; ++y) {
    for (int x = 0; x < size.width; ++x) visit(source({static_cast<float>(x), static_cast<float>(y)}));
  }
}

void resample(const ImageView& image, const Affine& source, const Tones& tones, const flow::Size& size, uint8_t* to) {
  for_each_source(size, source, [&](Point at) {
    const float x = std::clamp<float>(at.x, 0, image.width - 1);
    const float y = std::clamp<float>(at.y, 0, image.height - 1);
    const auto [left, top] = std::pair<int, int>(x, y);
    const uint8_t* const upper = image.pixels + (ptrdiff_t{top} * image.width + left) * 3;
    const uint8_t* const lower = upper + (top + 1 < image.height ? 3 * image.width : 0);
    const int right = left + 1 < image.width ? 3 : 0;
    for (int channel = 0; channel < 3; ++channel) {
      const auto across = [&](const uint8_t* row) {
        return row[2 - channel] + (x - left) * (row[2 - channel + right] - row[2 - channel]);
      };
      *to++ = tones[channel][std::lrint(across(upper) + (y - top) * (across(lower) - across(upper)))];
    }
  });
}

}  // namespace

void cut_out(const flow::Example& example, Random* augmentation, const Cutout& cutout) {
  const flow::Field& truth = example.truth;
  const Point wanted{static_cast<float>(cutout.size.width - 1), static_cast<float>(cutout.size.height - 1)};
  const Point whole{static_cast<float>(truth.width - 1), static_cast<float>(truth.height - 1)};
  Affine first{.shift = {std::floor((whole.x - wanted.x) / 2), std::floor((whole.y - wanted.y) / 2)}};
  Point jolt;
  std::array<Tones, 2> tones{make_tones({1, 1, 1}, 1, 1), make_tones({1, 1, 1}, 1, 1)};
  if (augmentation != nullptr) {
    Random& random = *augmentation;
    const float step = std::min({random.scale(0.6F, 1.15F), whole.x / wanted.x, whole.y / wanted.y});
    const float turn = random.normal(0.05F);
    const float mirror = random.chance(0.5F) ? -1 : 1;
    first = {Point{mirror * std::cos(turn), -std::sin(turn)} * step,
             Point{mirror * std::sin(turn), std::cos(turn)} * step};
    const Point room = (whole - wanted * step) * 0.5F;
    first.shift = whole * 0.5F + Point{random.around_zero(room.x), random.around_zero(room.y)} - first(wanted * 0.5F);
    jolt = {random.normal(2), random.normal(2)};
    const float brightness = random.scale(0.7F, 1.4F);
    scene::Colour gains{};
    for (float& gain : gains) gain = brightness * random.scale(0.85F, 1.15F);
    const float contrast = random.scale(0.6F, 1.3F);
    const float gamma = random.scale(0.7F, 1.4F);
    tones = {make_tones(gains, contrast, gamma), make_tones(gains, contrast, gamma * (1 + random.normal(0.02F)))};
  }
  resample(example.first.view(), first, tones[0], cutout.size, cutout.first.data());
  resample(example.second.view(), {first.x_row, first.y_row, first.shift + jolt}, tones[1], cutout.size,
           cutout.second.data());

  // The map is a multiple of an orthogonal one, so its inverse is a multiple of its transpose. Sparse truth cannot be
  // interpolated, so the nearest vector is taken.
  const float shrink = 1 / first.x_row.dot(first.x_row);
  float* to = cutout.truth.data();
  for_each_source(cutout.size, first, [&](Point at) {
    const auto [x, y] = std::pair(std::lrint(at.x), std::lrint(at.y));
    const bool inside = x >= 0 && x < truth.width && y >= 0 && y < truth.height;
    const size_t place = inside ? 2 * (y * truth.width + x) : 0;
    const bool known = inside && !std::isnan(truth.uv[place]);
    const Point moved = known ? Point{truth.uv[place], truth.uv[place + 1]} - jolt : Point{};
    const Point flow = (first.x_row * moved.x + first.y_row * moved.y) * shrink;
    for (const float number : {flow.x, flow.y, known ? 1.0F : 0.0F}) *to++ = number;
  });
}

}  // namespace tercel::train
