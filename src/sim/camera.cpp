#include "sim/camera.hpp"

#include <algorithm>
#include <numbers>
#include <vector>

namespace tercel::sim {
namespace {

// A pinhole with a view of 100 degrees across, looking 20 degrees down.
constexpr double kFocalLength = 67;
constexpr double kPitch = 0.349;
constexpr double kMountHeight = 1.6;
constexpr double kMountAhead = 0.5;  ///< Of the rear axle.

constexpr float kLineWidth = 0.35F;
constexpr float kDashPeriod = 4;
constexpr float kVisibility = 70;

using Colour = std::array<float, 3>;  ///< Blue, green and red.
constexpr Colour kAsphalt{92, 88, 86};
constexpr Colour kWhite{225, 228, 228};
constexpr Colour kYellow{50, 190, 225};
constexpr Colour kLushGrass{52, 118, 62};
constexpr Colour kDryGrass{92, 140, 150};
constexpr Colour kHaze{215, 200, 190};
constexpr Colour kHills{140, 135, 110};
constexpr Colour kZenith{225, 165, 115};

float mix(float from, float to, float share) { return from + (to - from) * share; }

Colour mix(const Colour& from, const Colour& to, float share) {
  return {mix(from[0], to[0], share), mix(from[1], to[1], share), mix(from[2], to[2], share)};
}

/// A repeating pattern of values from -1 to 1, smooth within square cells.
class Noise {
 public:
  static constexpr int kSide = 256;

  explicit Noise(int cell) : values_(size_t{kSide} * kSide) {
    Dice dice(Dice::Use::Texture, cell);
    const int cells = kSide / cell;
    std::vector<float> corners(static_cast<size_t>(cells) * cells);
    for (float& corner : corners) corner = static_cast<float>(dice.around_zero(1));
    const auto eased = [&](int texel) {
      const float share = static_cast<float>(texel % cell) / static_cast<float>(cell);
      return share * share * (3 - 2 * share);
    };
    const auto along = [&](int row, int x) {
      const float* const line = &corners[static_cast<size_t>(row % cells) * cells];
      return mix(line[x / cell], line[(x / cell + 1) % cells], eased(x));
    };
    for (int y = 0; y < kSide; ++y) {
      for (int x = 0; x < kSide; ++x)
        values_[y * kSide + x] = mix(along(y / cell, x), along(y / cell + 1, x), eased(y));
    }
  }

  [[nodiscard]] float at(Point texel) const {
    const auto wrapped = [](double coordinate) { return static_cast<int64_t>(coordinate) & (kSide - 1); };
    return values_[wrapped(texel.y) * kSide + wrapped(texel.x)];
  }

 private:
  std::vector<float> values_;
};

/// The share of a pixel, centred on `at` and 1 / `sharpness` wide, that lies between `from` and `to`.
float cover(float at, float sharpness, float from, float to) {
  return std::max(std::min((to - at) * sharpness, 0.5F) - std::max((from - at) * sharpness, -0.5F), 0.0F);
}

/// Paints a frame from the top down. The ground is flat, so each row of pixels shows a straight line on it.
class Painter {
 public:
  Painter(const Track& track, const Scenery& scenery, const Pose& pose)
      : track_(track), scenery_(scenery), pose_(pose) {
    for (int x = 0; x < kFrameWidth; ++x) {
      constexpr double kTexelsPerRadian = Noise::kSide / std::numbers::pi;
      const double bearing = pose.heading - std::atan(across(x) * std::cos(kPitch));
      skyline_[x] = 0.07F + 0.06F * blotches().at(scenery.shift + Point{Noise::kSide * 2 + bearing * kTexelsPerRadian});
    }
  }

  void paint(int y, uint8_t* pixels) {
    const double down = (y + 0.5 - kFrameHeight / 2.0) / kFocalLength;
    const double fall = std::sin(kPitch) + down * std::cos(kPitch);
    if (fall < 0.5 / kFocalLength) return paint_sky(static_cast<float>(-fall), pixels);

    const double depth = kMountHeight / fall;
    const double ahead = depth * (std::cos(kPitch) - down * std::sin(kPitch));
    const Point right = right_of(pose_.forward());
    paint_ground({.first = pose_.position + (kMountAhead + ahead) * pose_.forward() + depth * across(0) * right,
                  .step = depth / kFocalLength * right,
                  .width = static_cast<float>(depth / kFocalLength),
                  .length = static_cast<float>(depth / (fall * kFocalLength)),
                  .haze = 1 - std::exp(static_cast<float>(-ahead) / kVisibility)},
                 pixels);
  }

 private:
  /// The pixels of a row, on the ground.
  struct Row {
    Point first;
    Point step;
    float width = 0;
    float length = 0;
    float haze = 0;
  };

  static double across(int x) { return (x + 0.5 - kFrameWidth / 2.0) / kFocalLength; }
  static const Noise& grain() {
    static const Noise noise(2);
    return noise;
  }
  static const Noise& blotches() {
    static const Noise noise(16);
    return noise;
  }

  void put(const Colour& colour, uint8_t*& pixel) const {
    for (int c = 0; c < 3; ++c) *pixel++ = static_cast<uint8_t>(std::min(colour[c] * scenery_.light[c], 255.0F));
  }

  void paint_sky(float rise, uint8_t* pixels) const {
    const Colour sky = mix(kHaze, kZenith, std::clamp(2.5F * rise, 0.0F, 1.0F));
    for (const float height : skyline_) put(mix(sky, kHills, cover(rise, kFocalLength, -1, height)), pixels);
  }

  /// Finding a point's place is the costly part, and places change smoothly: those between a few are interpolated.
  void locate(const Row& row) {
    constexpr int kSpan = 4;
    Place left = track_.locate(row.first);
    for (int x = 0; x < kFrameWidth; x += kSpan) {
      const Place next = track_.locate(row.first + (x + kSpan) * row.step);
      // Except where another stretch of the road becomes the nearest.
      const Place right = std::abs(next.offset - left.offset) <= 1.01 * kSpan * row.width ? next : left;
      for (int i = 0; i < kSpan; ++i) {
        const float share = static_cast<float>(i) / kSpan;
        alongs_[x + i] = mix(static_cast<float>(left.along), static_cast<float>(right.along), share);
        offsets_[x + i] = mix(static_cast<float>(left.offset), static_cast<float>(right.offset), share);
      }
      left = next;
    }
    offsets_.back() = static_cast<float>(left.offset);
  }

  void paint_ground(const Row& row, uint8_t* pixels) {
    const auto above = offsets_;
    locate(row);
    const Colour grass = mix(kLushGrass, kDryGrass, scenery_.dryness);
    // Detail that is finer than a pixel would only flicker.
    const float graininess = 0.16F / (1 + 6 * row.length);
    const float mottling = 0.1F / (1 + row.length / 2);
    const float clouds = scenery_.clouds / 2;
    Point point = row.first + scenery_.shift;
    for (int x = 0; x < kFrameWidth; ++x, point = point + row.step) {
      const float offset = offsets_[x];
      const float spread = std::abs(offsets_[x + 1] - offset) + std::abs(above[x] - offset);
      const float sharpness = 1 / std::clamp(spread, row.width, row.width + row.length);
      const auto line = [&](float left) { return cover(offset, sharpness, left, left + kLineWidth); };

      Colour colour = mix(grass, kAsphalt, cover(offset, sharpness, kLeftEdge, kRightEdge));
      colour = mix(colour, kWhite, line(kLeftEdge + kLineWidth) + line(kRightEdge - 2 * kLineWidth));
      if (const float middle = line(-(kLaneWidth + kLineWidth) / 2); middle > 0) {
        const float phase = std::remainder(alongs_[x], kDashPeriod);
        const float dash = cover(phase, 1 / std::min(row.length, kDashPeriod), -0.3F * kDashPeriod, 0.3F * kDashPeriod);
        colour = mix(colour, kYellow, middle * dash);
      }
      const float shade = (1 + graininess * grain().at(24 * point) + mottling * blotches().at(14 * point)) *
                          (1 - clouds - clouds * blotches().at(3 * point));
      put(mix({shade * colour[0], shade * colour[1], shade * colour[2]}, kHaze, row.haze), pixels);
    }
  }

  const Track& track_;
  const Scenery& scenery_;
  Pose pose_;
  std::array<float, kFrameWidth> skyline_{};
  std::array<float, kFrameWidth> alongs_{};
  std::array<float, kFrameWidth + 1> offsets_{};
};

}  // namespace

Scenery Scenery::random(Dice& dice) {
  const auto between = [&](double least, double most) { return static_cast<float>(dice.between(least, most)); };
  const float brightness = between(0.55, 1.3);
  const float warmth = between(-0.14, 0.14);
  return {.light = {brightness * (1 - warmth), brightness, brightness * (1 + warmth)},
          .clouds = between(0, 0.45),
          .dryness = between(0, 1),
          .shift = {dice.between(0, 1000), dice.between(0, 1000)}};
}

void render(const Track& track, const Scenery& scenery, const Pose& pose, media::Image& frame) {
  Painter painter(track, scenery, pose);
  for (int y = 0; y < kFrameHeight; ++y) painter.paint(y, frame.row(y));
}

}  // namespace tercel::sim
