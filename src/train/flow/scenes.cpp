#include "train/flow/scenes.hpp"

#include <algorithm>

#include "train/flow/textures.hpp"

namespace tercel::train {
namespace {

using namespace scene;

Point heading(float angle) { return {std::cos(angle), std::sin(angle)}; }

class Stage {
 public:
  Stage(Random& random, const flow::Size& size, int64_t textures)
      : random_(random),
        frame_{static_cast<float>(size.width), static_cast<float>(size.height)},
        textures_(textures),
        side_(std::sqrt(frame_.x * frame_.y)),
        pace_(random.chance(0.03F)   ? 0
              : random.chance(0.12F) ? random.scale(0.2F, 2)
                                     : random.scale(1.5F, side_ / 6)),
        contrast_(random.scale(0.6F, 1.9F)),
        blurred_(random.chance(0.2F)) {}

  Scene build() {
    Scene scene{.layer_count = static_cast<float>(6 + random_.below(Scene::kMostLayers - 5))};
    const auto objects = static_cast<size_t>(scene.layer_count) - 1;
    Layer& background = scene.layers[objects];
    background.motion =
        motion_about(frame_ * 0.5F, side_ / 2, random_.chance(0.15F) ? 0 : pace_ * random_.uniform(0.1F, 0.7F), {});
    background.paint = paint();
    // With parallax, nearer things move further the same way.
    const Point parallax = random_.chance(0.35F) ? any_direction() * pace_ : Point{};
    for (size_t index = objects; index-- > 0;) {
      const float nearness = 1 - static_cast<float>(index) / static_cast<float>(objects);
      scene.layers[index] = object(background, parallax * nearness, parallax.dot(parallax) > 0 ? 0.15F : 1);
    }

    const bool same = pace_ == 0 && random_.chance(0.6F);
    const float exposure = !same && random_.chance(0.4F) ? random_.normal(0.04F) : 0;
    for (int channel = 0; channel < 3; ++channel) {
      scene.gains[0][channel] = 1;
      scene.gains[1][channel] = 1 + exposure * random_.uniform(0.6F, 1.4F);
    }
    scene.noise = random_.scale(0.001F, 0.04F);
    for (float& key : scene.noise_keys) key = static_cast<float>(random_.below(1 << 24));
    if (same) scene.noise_keys[1] = scene.noise_keys[0];
    return scene;
  }

 private:
  Point any_direction() { return heading(random_.uniform(0, kTurn)); }
  Point scattered(float deviation) { return {random_.normal(deviation), random_.normal(deviation)}; }
  float any_texture() { return static_cast<float>(random_.below(textures_)); }

  /// From pixels to coordinates in which a unit is `sizes` pixels along and across a direction, and `centre` is zero.
  static Affine placing(Point centre, Point along, Point sizes) {
    Affine place{along * (1 / sizes.x), Point{-along.y, along.x} * (1 / sizes.y)};
    place.shift = place(centre) * -1;
    return place;
  }

  Affine on_texture(float magnification) {
    const Point along = random_.chance(0.3F) ? heading(random_.normal(0.03F)) : any_direction();
    return placing(scattered(Textures::kSide * magnification), along,
                   {magnification * random_.scale(1, 1.5F), magnification});
  }

  /// Something of this radius, whose parts move about `pace` pixels besides the `drift`.
  Motion motion_about(Point centre, float radius, float pace, Point drift) {
    const float strain = std::min(pace / radius * random_.scale(0.1F, 0.8F), 0.2F);
    const float turn = random_.normal(strain);
    const float zoom = std::exp(random_.normal(0.7F * strain));
    Motion motion{.centre = centre,
                  .affine = {Point{std::cos(turn), -std::sin(turn)} * zoom + scattered(0.3F * strain),
                             Point{std::sin(turn), std::cos(turn)} * zoom + scattered(0.3F * strain),
                             drift + scattered(0.8F * pace)},
                  .perspective = scattered(random_.chance(0.5F) ? 0.3F * strain / radius : 0)};
    for (Motion::Ripple& ripple : motion.ripples) {
      const float length = std::max(radius * random_.scale(0.4F, 4), 24.0F);
      const float amplitude = random_.chance(0.35F) ? std::min(pace * random_.scale(0.03F, 0.4F), length / 30) : 0;
      ripple = {any_direction() * (kTurn / length), random_.uniform(0, kTurn), any_direction() * amplitude};
    }
    return motion;
  }

  Paint paint() {
    Paint paint;
    const float grey = random_.uniform(0.12F, 0.75F);
    const float saturation = random_.uniform(0, 0.15F);
    for (float& level : paint.ground) level = grey + random_.normal(saturation);
    // Some surfaces are almost plain, and only their edges tell how they move.
    const float strength =
        contrast_ * (random_.chance(0.2F) ? random_.scale(0.03F, 0.3F) : random_.uniform(0.4F, 1.2F));
    const std::array magnifications{random_.scale(1.2F, 6), random_.scale(0.85F, 2)};
    const std::array gains{strength * random_.uniform(0.3F, 1), strength * random_.scale(0.08F, 1)};
    for (size_t index = 0; index < paint.coats.size(); ++index) {
      Paint::Coat& coat = paint.coats[index] = {on_texture(magnifications[index]), any_texture()};
      const float gain = random_.chance(0.5F) ? gains[index] : -gains[index];
      for (Colour& row : coat.colours) {
        for (float& weight : row) weight = gain * (1.0F / 3 + random_.normal(2.5F * saturation));
      }
    }
    if (blurred_ && random_.chance(0.6F)) {
      const Point blur = any_direction() * random_.uniform(0.5F, 2);
      paint.blur = {blur, pace_ == 0 ? blur : blur * random_.uniform(0.5F, 1.5F)};
    }
    return paint;
  }

  Outline outline(Point centre, float radius) {
    const float thinness = random_.chance(0.2F) ? random_.scale(4, 30) : random_.scale(1, 2.5F);
    const Point radii{radius * std::min(std::sqrt(thinness), 2.0F), std::max(radius / thinness, 2.0F)};
    const float softness = blurred_ ? random_.uniform(1, 3) : random_.uniform(0.8F, 1.5F);
    Outline outline{placing(centre, any_direction(), radii), radii.y / softness};
    const bool polygon = random_.chance(0.5F);
    const float waviness = polygon ? 0 : random_.uniform(0.02F, 0.14F);
    for (Point& harmonic : outline.harmonics) harmonic = scattered(waviness);
    const int64_t edges = polygon ? 3 + random_.below(4) : 0;
    for (int64_t edge = 0; edge < edges; ++edge) {
      const float angle = (static_cast<float>(edge) + random_.normal(0.08F)) * kTurn / static_cast<float>(edges);
      outline.edges[edge] = heading(angle) * (1 / random_.uniform(0.45F, 0.75F));
    }
    if (radii.y > 16 && random_.chance(0.25F)) {
      outline.slot_frequency = any_direction() * (kTurn * radii.y / random_.scale(12, 70));
      outline.slot_bias = random_.uniform(-0.7F, 0.8F);
    }
    if (radii.y > 16 && random_.chance(0.3F)) {
      const float magnification = random_.scale(0.5F, 3);
      outline.hole_place = on_texture(magnification);
      outline.hole_texture = any_texture();
      outline.hole_level = random_.uniform(-0.18F, 0.08F);
      outline.hole_sharpness = 60 * magnification / softness;
    }
    return outline;
  }

  Layer object(const Layer& background, Point parallax, float independence) {
    const Point centre{random_.uniform(0, frame_.x), random_.uniform(0, frame_.y)};
    const float radius = side_ * random_.scale(0.07F, 0.55F);
    const Point carried = random_.chance(0.7F) || independence < 1 ? background.motion(centre) - centre : Point{};
    const Motion motion =
        motion_about(centre, radius, pace_ * independence * random_.scale(0.15F, 1.3F), carried + parallax);
    // An edge need not be one of motion, and one of motion need not show.
    Layer layer{random_.chance(0.2F) ? background.motion : motion, outline(motion(centre), radius),
                random_.chance(0.15F) ? background.paint : paint()};
    for (Paint::Coat& coat : layer.paint.coats) coat.place.shift = coat.place.shift + scattered(Textures::kSide);
    return layer;
  }

  Random& random_;
  Point frame_;
  int64_t textures_;
  float side_;
  float pace_;  ///< Pixels.
  float contrast_;
  bool blurred_;
};

}  // namespace

Scene random_scene(Random& random, const flow::Size& size, int64_t textures) {
  return Stage(random, size, textures).build();
}

}  // namespace tercel::train
