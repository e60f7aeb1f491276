#include <gtest/gtest.h>

#include <chrono>
#include <thread>

#include "base/fail.hpp"
#include "sim/car.hpp"
#include "sim/drive.hpp"

namespace tercel::sim {
namespace {

double distance(Point a, Point b) { return std::sqrt(dot(a - b, a - b)); }

Driver always(float steering) {
  return [steering](const ImageView&) { return Controls{steering}; };
}

TEST(Track, LocatesEveryPointOfTheRoad) {
  Dice dice(Dice::Use::Test, 0);
  for (int round = 0; round < 50; ++round) {
    const Track track = Track::random(dice);
    for (int point = 0; point < 100; ++point) {
      const Place place{dice.between(-20, track.length() + 20), dice.between(kLeftEdge, kOffRoad)};
      const Place found = track.locate(track.pose_at(place).position);
      ASSERT_NEAR(found.along, place.along, 1e-9);
      ASSERT_NEAR(found.offset, place.offset, 1e-9);
    }
  }
}

TEST(Track, TheTestTracksEndWhereTheirBendsLead) {
  const std::array<Point, 3> ends{{{60, 0}, {25 + 20, 20 + 25}, {60 + 18 + 18 + 20, -18 - 10 - 18}}};
  for (int number = 1; number <= 3; ++number) {
    const Track track = Track::test(number);
    EXPECT_LT(distance(track.pose_at({track.length()}).position, ends[number - 1]), 1e-9);
  }
}

TEST(Car, TheWheelLagsAndThenDrawsACircle) {
  Car car{.speed = 5};
  car.advance(1, Car::kSteeringLag);
  EXPECT_NEAR(car.wheel, 1 - std::exp(-1), 1e-9);

  car = {.speed = 5, .wheel = 1};
  const double radius = Car::kWheelbase / std::tan(Car::kFullLock);
  for (int second = 0; second < 6; ++second) {
    car.advance(1, 1);
    EXPECT_NEAR(distance(car.pose.position, {0, -radius}), radius, 1e-9);
  }
}

TEST(Expert, RecoversAndThenKeepsToTheLane) {
  for (int number = 1; number <= 20; ++number) {
    const Track track = number <= Track::kTestTracks ? Track::test(number) : Course::random(number).track;
    for (const double speed : {2, 5, 8}) {
      Car car{track.pose_at({0, 2}), speed};
      for (Place place; place.along < track.length(); place = track.locate(car.pose.position)) {
        ASSERT_LT(std::abs(place.offset), place.along < 20 ? 2.01 : 0.15) << "track " << number << " at " << speed;
        car.advance(expert_controls(track, car.pose).steering, 1 / kFrameRate);
      }
    }
  }
}

TEST(Camera, DrawsTheEdgeLineWhereAPinholeProjectsIt) {
  const Track track = Track::test(3);
  media::Image frame(kFrameWidth, kFrameHeight);
  for (const Place place : {Place{10, 0}, Place{58, 1}, Place{70, -0.5}, Place{105, 0.5}}) {
    Pose pose = track.pose_at(place);
    pose.heading -= 0.1;
    render(track, {}, pose, frame);
    for (const double ahead : {3.5, 5.0, 7.0}) {
      const auto blue_at = [&](double offset) {
        const Point ray = track.pose_at({place.along + ahead, offset}).position - pose.position;
        const double forward = dot(ray, pose.forward()) - 0.5;
        const double depth = forward * std::cos(0.349) + 1.6 * std::sin(0.349);
        const double x = 80 + 67 * dot(ray, right_of(pose.forward())) / depth;
        const double y = 60 + 67 * (1.6 * std::cos(0.349) - forward * std::sin(0.349)) / depth;
        return frame.row(static_cast<int>(y))[3 * static_cast<ptrdiff_t>(x)];
      };
      EXPECT_GT(blue_at(1.975), 150) << place.along << " + " << ahead;
      EXPECT_LT(blue_at(1.2), 120) << place.along << " + " << ahead;
    }
  }
}

TEST(Drive, ADelayPutsOffTheTurnAlsoBetweenFrames) {
  const auto leaves_at = [](double delay) {
    const Journey journey = drive({Course::test(1), 5, delay}, always(0.5F));
    EXPECT_EQ(journey.ending, Journey::Ending::OffRoad);
    const Place last = journey.moments.back().place;
    const Place before = std::prev(journey.moments.end(), 2)->place;
    return std::lerp(before.along, last.along, (kOffRoad - before.offset) / (last.offset - before.offset));
  };
  EXPECT_NEAR(leaves_at(0.13) - leaves_at(0), 5 * 0.13, 0.005);
}

TEST(Drive, ASlowDriverMissesFramesIfItsLatencyCounts) {
  int calls = 0;
  const Journey journey = drive({Course::test(1), 50, 0, /*count_latency=*/true}, [&](const ImageView&) {
    if (++calls == 1) std::this_thread::sleep_for(std::chrono::milliseconds(120));
    return Controls{};
  });
  EXPECT_LE(calls, std::ssize(journey.moments) - 3);
}

TEST(Drive, ACarThatCirclesOnTheRoadIsLost) {
  int frame = 0;
  const Journey journey = drive({Course::test(1), 10}, [&](const ImageView&) {
    // A swerve to the left makes room for circles to the right.
    ++frame;
    return Controls{frame <= 10 ? -1.0F : 1.0F};
  });
  EXPECT_EQ(journey.ending, Journey::Ending::Lost) << journey.max_deviation();
}

TEST(SideBySide, PassesOnAnError) {
  EXPECT_THROW(side_by_side(9, 2, [](size_t task) { require(task != 7, "no"); }), Error);
}

}  // namespace
}  // namespace tercel::sim
