#include "train/flow/textures.hpp"

#include <algorithm>
#include <vector>

#include "ops/scene_math.hpp"

namespace tercel::train {
namespace {

using scene::Colour;
using scene::Point;

constexpr int kSide = scene::Textures::kSide;
constexpr int kTexels = kSide * kSide;

using Plane = std::vector<float>;
using Picture = std::vector<Colour>;

/// Noise of deviation one, from cells of `largest` texels down. Each halving of the cells multiplies its share by
/// `persistence`.
Plane fractal(Random& random, int largest, float persistence, int smallest = 1) {
  int side = kSide / largest / 2;
  Plane plane(static_cast<size_t>(side) * side);
  for (float amplitude = 1; side < kSide; amplitude *= persistence) {
    const auto at = [&](int y, int x) { return plane[(y & (side - 1)) * side + (x & (side - 1))]; };
    Plane finer(4 * plane.size());
    for (int y = 0; y < 2 * side; ++y) {
      for (int x = 0; x < 2 * side; ++x) {
        const int other_y = y / 2 + y % 2 * 2 - 1;
        const int other_x = x / 2 + x % 2 * 2 - 1;
        const float between =
            9 * at(y / 2, x / 2) + 3 * (at(other_y, x / 2) + at(y / 2, other_x)) + at(other_y, other_x);
        finer[2 * y * side + x] = between / 16 + (2 * side * smallest <= kSide ? random.around_zero(amplitude) : 0);
      }
    }
    plane = std::move(finer);
    side *= 2;
  }
  double sum = 0;
  double squares = 0;
  for (const float value : plane) sum += value, squares += value * value;
  const double mean = sum / kTexels;
  const double deviation = std::sqrt(squares / kTexels - mean * mean);
  for (float& value : plane) value = static_cast<float>((value - mean) / deviation);
  return plane;
}

Colour random_colour(Random& random, float saturation) {
  const float grey = random.around_zero(0.33F);
  return {grey + random.normal(saturation), grey + random.normal(saturation), grey + random.normal(saturation)};
}

/// Shaded shapes that hide one another, with sizes distributed as in photos: the "dead leaves" model.
void heap_shapes(Picture& picture, Random& random) {
  const float least = random.scale(2, 14);
  const float saturation = random.uniform(0.02F, 0.15F);
  const float boxes = random.uniform(-0.3F, 1.3F);
  const float elongation = random.scale(1.2F, 8);
  const float disorder = random.chance(0.35F) ? 0.02F : kTurn;
  for (float area = random.scale(0.5F, 6) * kTexels; area > 0;) {
    const float radius = std::min(least / std::sqrt(random.uniform(1e-5F, 1)), 120.0F);
    const float stretch = std::sqrt(random.scale(1, elongation));
    const Point radii{std::min(radius * stretch, 170.0F), radius / stretch};
    const float angle = random.uniform(0, disorder) + (random.chance(0.5F) ? kTurn / 4 : 0);
    const Point along{std::cos(angle), std::sin(angle)};
    const bool box = random.chance(boxes);
    const Colour colour = random_colour(random, saturation);
    const Point shading{random.normal(0.05F / radius), random.normal(0.05F / radius)};
    const auto centre = static_cast<int>(random.below(kTexels));
    const auto wide = static_cast<int>(std::abs(along.x) * radii.x + std::abs(along.y) * radii.y + 2);
    const auto high = static_cast<int>(std::abs(along.y) * radii.x + std::abs(along.x) * radii.y + 2);
    for (int y = -high; y <= high; ++y) {
      for (int x = -wide; x <= wide; ++x) {
        const Point p{static_cast<float>(x), static_cast<float>(y)};
        const Point own{std::abs(along.dot(p)), std::abs(Point{-along.y, along.x}.dot(p))};
        const Point unit{own.x / radii.x, own.y / radii.y};
        const float inside =
            box ? std::min(radii.x - own.x, radii.y - own.y) : (1 - std::sqrt(unit.dot(unit))) * radii.y;
        const float cover = std::clamp(inside + 0.5F, 0.0F, 1.0F);
        Colour& texel = picture[((centre / kSide + y) & (kSide - 1)) * kSide + ((centre + x) & (kSide - 1))];
        for (int i = 0; i < 3; ++i) texel[i] += cover * (colour[i] + shading.dot(p) - texel[i]);
      }
    }
    area -= 4 * radii.x * radii.y;
  }
}

/// Adds a colour times a function of some noise: the noise itself, its sign softened, or its ridges.
void add_noise(Picture& picture, Random& random, float amplitude) {
  const Plane plane = fractal(random, 4 << random.below(6), random.uniform(0.5F, 1));
  const int64_t kind = random.below(4);
  const float steepness = random.scale(1, 6);
  const Colour colour{1 + random.normal(0.5F), 1 + random.normal(0.5F), 1 + random.normal(0.5F)};
  for (int i = 0; i < kTexels; ++i) {
    const float value = kind == 0   ? std::clamp(steepness * plane[i], -1.0F, 1.0F)
                        : kind == 1 ? 1.6F * (std::abs(plane[i]) - 0.8F)
                                    : plane[i];
    for (int channel = 0; channel < 3; ++channel) picture[i][channel] += amplitude * value * colour[channel];
  }
}

/// Stripes, or two sets of them, a little bent.
void add_weave(Picture& picture, Random& random) {
  const Plane bend = fractal(random, 64, 0.4F, 8);
  const float bending = random.scale(0.05F, 3);
  const float steepness = random.scale(1, 4);
  const float amplitude = random.uniform(0.03F, 0.15F);
  const float across = std::round(random.scale(8, 110)) * kTurn / kSide;
  const float down = random.chance(0.5F) ? 0 : std::round(random.scale(8, 110)) * kTurn / kSide;
  for (int y = 0, i = 0; y < kSide; ++y) {
    for (int x = 0; x < kSide; ++x, ++i) {
      const float wave = std::sin(across * x + bending * bend[i]) + std::sin(down * y);
      for (float& level : picture[i]) level += amplitude * std::clamp(steepness * wave, -1.0F, 1.0F);
    }
  }
}

}  // namespace

Tensor make_textures(int64_t count, uint64_t seed) {
  Tensor textures(DataType::UInt8, {count, kSide, kSide, 4});
  uint8_t* level = textures.data<uint8_t>();
  const auto put = [&](float value) { *level++ = static_cast<uint8_t>(std::clamp(255 * value + 128, 0.0F, 255.0F)); };
  for (int64_t index = 0; index < count; ++index) {
    Random random(seed, Random::Use::Textures, index);
    Picture picture(kTexels);
    const bool shapes = random.chance(0.7F);
    if (shapes) heap_shapes(picture, random);
    for (int layer = 0; layer < (shapes ? 1 : 3); ++layer) {
      add_noise(picture, random, shapes ? random.scale(0.005F, 0.08F) : random.uniform(0.05F, 0.13F));
    }
    if (random.chance(0.2F)) add_weave(picture, random);
    const Plane holes = fractal(random, 32, random.uniform(0.4F, 0.8F), 4);
    for (int i = 0; i < kTexels; ++i) {
      std::ranges::for_each(picture[i], put);
      put(0.15F * holes[i]);
    }
  }
  return textures;
}

}  // namespace tercel::train
