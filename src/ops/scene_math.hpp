#pragma once

// A scene of textured layers in motion. A layer is drawn where it lies in the second frame, and the first frame looks
// it up through its motion. So the flow is exact, and no motion has to be inverted.

#include <array>
#include <cmath>
#include <cstdint>

#include "graph/rounding.hpp"
#include "ops/unary_math.hpp"

namespace tercel::scene {

struct Point {
  float x = 0;
  float y = 0;

  TERCEL_HOST_DEVICE Point operator+(Point other) const { return {x + other.x, y + other.y}; }
  TERCEL_HOST_DEVICE Point operator-(Point other) const { return {x - other.x, y - other.y}; }
  TERCEL_HOST_DEVICE Point operator*(float factor) const { return {x * factor, y * factor}; }
  [[nodiscard]] TERCEL_HOST_DEVICE float dot(Point other) const { return x * other.x + y * other.y; }
};

struct Affine {
  Point x_row{1, 0};
  Point y_row{0, 1};
  Point shift;

  TERCEL_HOST_DEVICE Point operator()(Point p) const { return Point{x_row.dot(p), y_row.dot(p)} + shift; }
};

using Colour = std::array<float, 3>;

/// Square RGBA textures that repeat. Their alpha is a smooth noise.
struct Textures {
  static constexpr int kSide = 512;
  const uint32_t* texels = nullptr;

  /// Bilinear, with each channel from -0.5 to 0.5.
  [[nodiscard]] TERCEL_HOST_DEVICE std::array<float, 4> sample(float texture, Point p) const {
    const Point corner{floorf(p.x), floorf(p.y)};
    std::array<float, 4> sum{-0.5F, -0.5F, -0.5F, -0.5F};
    for (int tap = 0; tap < 4; ++tap) {
      const int x = (static_cast<int>(corner.x) + tap % 2) & (kSide - 1);
      const int y = (static_cast<int>(corner.y) + tap / 2) & (kSide - 1);
      const float weight = (1 - fabsf(corner.x + tap % 2 - p.x)) * (1 - fabsf(corner.y + (tap >> 1) - p.y)) / 255;
      const uint32_t texel = texels[(static_cast<int>(texture) * kSide + y) * kSide + x];
      for (int channel = 0; channel < 4; ++channel) sum[channel] += weight * (texel >> (8 * channel) & 255U);
    }
    return sum;
  }
};

/// A projective map about a centre, and ripples.
struct Motion {
  struct Ripple {
    Point frequency;
    float phase = 0;
    Point amplitude;
  };

  Point centre;
  Affine affine;
  Point perspective;
  std::array<Ripple, 2> ripples;

  TERCEL_HOST_DEVICE Point operator()(Point p) const {
    const Point own = p - centre;
    Point moved = affine(own) * (1 / fmaxf(1 + perspective.dot(own), 0.3F)) + centre;
    for (const Ripple& ripple : ripples)
      moved = moved + ripple.amplitude * sinf(ripple.frequency.dot(own) + ripple.phase);
    return moved;
  }
};

/// A wavy disc, cut by straight edges, slots and holes, in coordinates in which its radius is at most kReach.
struct Outline {
  static constexpr float kReach = 1.5F;

  Affine place;
  float sharpness = 0;  ///< The rise of the opacity over a unit of those coordinates.
  std::array<Point, 5> harmonics;
  std::array<Point, 6> edges;  ///< The inside is where edge · p < 1.
  Point slot_frequency;
  float slot_bias = 2;  ///< Above one, there are no slots.
  Affine hole_place;
  float hole_texture = 0;
  float hole_level = -1;  ///< Below -0.5, there are no holes.
  float hole_sharpness = 0;

  [[nodiscard]] TERCEL_HOST_DEVICE float opacity(Point at, const Textures& textures) const {
    const Point p = place(at);
    const float radius = sqrtf(p.dot(p));
    if (radius > kReach) return 0;
    const Point direction = p * (1 / (radius + 1e-6F));
    float inside = 1 - radius;
    Point turned = direction;
    for (const Point& harmonic : harmonics) {
      turned = {turned.x * direction.x - turned.y * direction.y, turned.x * direction.y + turned.y * direction.x};
      inside += harmonic.dot(turned);
    }
    inside = fminf(inside, kReach - 0.05F - radius);
    for (const Point& edge : edges) inside = fminf(inside, (1 - edge.dot(p)) / (sqrtf(edge.dot(edge)) + 1e-6F));
    if (slot_bias < 1)
      inside = fminf(inside, (sinf(slot_frequency.dot(p)) + slot_bias) / sqrtf(slot_frequency.dot(slot_frequency)));
    float cover = inside * sharpness;
    if (cover > -0.5F && hole_level > -0.5F)
      cover = fminf(cover, (textures.sample(hole_texture, hole_place(at))[3] - hole_level) * hole_sharpness);
    return clip(cover + 0.5F, 0.0F, 1.0F);
  }
};

/// A ground colour, plus a coarse texture and a fine one, each through a matrix of colours.
struct Paint {
  struct Coat {
    Affine place;
    float texture = 0;
    std::array<Colour, 3> colours;
  };

  Colour ground;
  std::array<Coat, 2> coats;
  std::array<Point, 2> blur;  ///< For each frame, the offset of the samples on either side.

  [[nodiscard]] TERCEL_HOST_DEVICE Colour colour(Point at, int frame, const Textures& textures) const {
    Colour result = ground;
    const int reach = blur[frame].dot(blur[frame]) > 0 ? 1 : 0;
    for (const Coat& coat : coats) {
      for (int tap = -reach; tap <= reach; ++tap) {
        const std::array<float, 4> texel = textures.sample(coat.texture, coat.place(at + blur[frame] * tap));
        for (int i = 0; i < 9; ++i) result[i / 3] += coat.colours[i / 3][i % 3] * texel[i % 3] / (2 * reach + 1);
      }
    }
    return result;
  }
};

struct Layer {
  Motion motion;
  Outline outline;
  Paint paint;
};

struct Sight {
  Colour colour;  ///< From 0 to 1, in 255 steps.
  Point flow;     ///< For the first frame.
};

/// It consists of floats, so a tensor can hold it.
struct Scene {
  static constexpr int kMostLayers = 16;

  float layer_count = 0;
  std::array<Layer, kMostLayers> layers;  ///< From the front. The last one fills the frame.
  std::array<Colour, 2> gains;            ///< For each frame.
  std::array<float, 2> noise_keys;
  float noise = 0;

  [[nodiscard]] TERCEL_HOST_DEVICE Sight look(int x, int y, int frame, const Textures& textures) const {
    const Point pixel{static_cast<float>(x), static_cast<float>(y)};
    Sight sight{};
    float clear = 1;
    for (int index = 0; clear > 0; ++index) {
      const Layer& layer = layers[index];
      const Point at = frame == 0 ? layer.motion(pixel) : pixel;
      const float opacity = index + 1 < layer_count ? layer.outline.opacity(at, textures) : 1;
      if (opacity == 0) continue;
      const Colour own = layer.paint.colour(at, frame, textures);
      for (int channel = 0; channel < 3; ++channel) sight.colour[channel] += clear * opacity * own[channel];
      if (clear > 0.5F) sight.flow = at - pixel;
      clear *= 1 - opacity;
    }
    uint32_t bits = scramble(scramble(y << 16 | x) + static_cast<int32_t>(noise_keys[frame]));
    for (int channel = 0; channel < 3; ++channel, bits = scramble(bits + 1)) {
      const float triangular = (static_cast<float>(bits & 0xFFFFU) - static_cast<float>(bits >> 16U)) / 65536;
      const float level = sight.colour[channel] * gains[frame][channel] + noise * triangular;
      sight.colour[channel] = nearbyintf(clip(level, 0.0F, 1.0F) * 255) / 255;
    }
    return sight;
  }
};

inline constexpr int kSceneFloats = sizeof(Scene) / sizeof(float);

}  // namespace tercel::scene
