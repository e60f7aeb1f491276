#include "sim/track.hpp"

#include <algorithm>
#include <numbers>

#include "base/fail.hpp"

namespace tercel::sim {
namespace {

constexpr double kDegree = std::numbers::pi / 180;

/// To the left for a positive angle.
Track::Section bend(double radius, double degrees) {
  return {radius * std::abs(degrees) * kDegree, std::copysign(1 / radius, degrees)};
}

}  // namespace

Pose Pose::after(double length, double curvature) const {
  // The chord points half way through the turn.
  const double half_turn = length * curvature / 2;
  const double chord = half_turn == 0 ? length : length * std::sin(half_turn) / half_turn;
  return {position + chord * Pose{{}, heading + half_turn}.forward(), heading + 2 * half_turn};
}

Track::Track(const std::vector<Section>& sections) {
  Pose pose;
  double along = 0;
  for (const Section& section : sections) {
    const Point centre =
        section.curvature == 0 ? Point() : pose.position - 1 / section.curvature * right_of(pose.forward());
    pieces_.push_back({section, along, pose, pose.forward(), centre});
    pose = pose.after(section.length, section.curvature);
    along += section.length;
  }
}

Track Track::test(int number) {
  require(number >= 1 && number <= kTestTracks, "there is no test track {}", number);
  if (number == 1) return Track({Section{60}});
  if (number == 2) return Track({{25}, bend(20, 90), {25}});
  return Track({{60}, bend(18, -90), {10}, bend(18, 90), {20}});
}

Track Track::random(Dice& dice) {
  constexpr int kBends = 4;
  std::vector<Section> sections{{dice.between(10, 30)}};
  double heading = 0;
  for (int count = 0; count < kBends; ++count) {
    // A road that never heads west cannot cross itself.
    double turn = 0;
    while (std::abs(turn) < 25 || std::abs(heading + turn) > 90) turn = dice.around_zero(110);
    heading += turn;
    sections.push_back(bend(12 * std::exp2(dice.between(0, 2)), turn));
    sections.push_back({dice.between(3, 30)});
  }
  return Track(sections);
}

Pose Track::pose_at(Place place) const {
  const Piece& piece =
      *std::prev(std::ranges::upper_bound(pieces_.begin() + 1, pieces_.end(), place.along, {}, &Piece::along));
  const Pose pose = piece.start.after(place.along - piece.along, piece.curvature);
  return {pose.position + place.offset * right_of(pose.forward()), pose.heading};
}

Place Track::locate(Point point) const {
  // A piece is beside the points that are past its start and not past the next one's.
  const Piece* nearest = nullptr;
  double least = INFINITY;
  bool past_start = true;
  for (size_t i = 0; i < pieces_.size(); ++i) {
    const Piece& piece = pieces_[i];
    const bool past_end =
        i + 1 < pieces_.size() && dot(point - pieces_[i + 1].start.position, pieces_[i + 1].forward) >= 0;
    if (past_start && !past_end) {
      const Point spoke = point - piece.centre;
      const double offset = piece.curvature == 0
                                ? dot(point - piece.start.position, right_of(piece.forward))
                                : std::copysign(std::sqrt(dot(spoke, spoke)), piece.curvature) - 1 / piece.curvature;
      if (nearest == nullptr || std::abs(offset) < std::abs(least)) nearest = &piece, least = offset;
    }
    past_start = past_end;
  }

  const double ahead = dot(point - nearest->start.position, nearest->forward);
  if (nearest->curvature == 0) return {nearest->along + ahead, least};
  const double bending = std::abs(nearest->curvature);
  const double outward = bending * dot(point - nearest->centre, nearest->start.position - nearest->centre);
  return {nearest->along + std::atan2(ahead, outward) / bending, least};
}

}  // namespace tercel::sim
