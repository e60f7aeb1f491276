#pragma once

#include <cmath>
#include <vector>

#include "sim/dice.hpp"

/// A car with a camera on a flat world. Lengths are in units of about 13 cm, and times in seconds.
namespace tercel::sim {

/// East and north.
struct Point {
  double x = 0;
  double y = 0;

  friend Point operator+(Point a, Point b) { return {a.x + b.x, a.y + b.y}; }
  friend Point operator-(Point a, Point b) { return {a.x - b.x, a.y - b.y}; }
  friend Point operator*(double factor, Point a) { return {factor * a.x, factor * a.y}; }
  friend double dot(Point a, Point b) { return a.x * b.x + a.y * b.y; }
  /// Turned clockwise by a right angle.
  friend Point right_of(Point a) { return {a.y, -a.x}; }
};

struct Pose {
  Point position;
  double heading = 0;  ///< In radians, anticlockwise from east.

  [[nodiscard]] Point forward() const { return {std::cos(heading), std::sin(heading)}; }
  /// At the end of an arc, which turns left if its curvature is positive.
  [[nodiscard]] Pose after(double length, double curvature) const;
};

/// Where a point lies with respect to the centre of the right lane.
struct Place {
  double along = 0;
  double offset = 0;  ///< Positive to the right.
};

inline constexpr double kLaneWidth = 5;
/// The offsets of the road's edges.
inline constexpr double kLeftEdge = -1.5 * kLaneWidth;
inline constexpr double kRightEdge = 0.5 * kLaneWidth;

/// The centre line of a road's right lane. It starts at the origin, heading east, and runs on straight past both ends.
class Track {
 public:
  static constexpr int kTestTracks = 3;

  struct Section {
    double length = 0;
    double curvature = 0;
  };

  /// The first and last sections are straight, and none turns by half a circle or more.
  explicit Track(const std::vector<Section>& sections);

  /// 1 is straight; 2 has a left bend between straights; 3 has a long straight, then a right and a left bend.
  static Track test(int number);
  static Track random(Dice& dice);

  [[nodiscard]] double length() const { return pieces_.back().along + pieces_.back().length; }
  [[nodiscard]] Pose pose_at(Place place) const;
  /// By the nearest point of the line.
  [[nodiscard]] Place locate(Point point) const;

 private:
  struct Piece : Section {
    double along = 0;
    Pose start;
    Point forward;  ///< At the start.
    Point centre;   ///< Of a bend.
  };

  std::vector<Piece> pieces_;
};

}  // namespace tercel::sim
