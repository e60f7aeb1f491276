#include "tercel/tracker.hpp"

#include <gmock/gmock.h>

#include <random>
#include <ranges>
#include <set>

#include "perception/assignment.hpp"
#include "perception/kalman.hpp"
#include "support/allocations.hpp"
#include "tercel/error.hpp"

namespace tercel::test {
namespace {

using perception::Assignment;
using testing::ElementsAre;
using testing::IsEmpty;
using Gains = std::vector<std::vector<double>>;
using Detections = std::vector<Detection>;

double best_by_trying_all(const Gains& gains, size_t row = 0, unsigned taken = 0) {
  if (row == gains.size()) return 0;
  double best = best_by_trying_all(gains, row + 1, taken);
  for (size_t column = 0; column < gains[row].size(); ++column) {
    if ((taken >> column & 1) != 0) continue;
    best = std::max(best, gains[row][column] + best_by_trying_all(gains, row + 1, taken | 1U << column));
  }
  return best;
}

TEST(Assignment, IsTheBestOfAll) {
  std::mt19937 random(1);
  Assignment assignment;
  for (int trial = 0; trial < 500; ++trial) {
    const int columns = random() % 7;
    Gains gains(random() % 7, std::vector<double>(columns));
    assignment.start(columns);
    for (std::vector<double>& row : gains) {
      for (int column = 0; column < columns; ++column) {
        // Few values, so that there are ties.
        if (random() % 3 != 0) assignment.allow(column, row[column] = 1 + random() % 9);
      }
      assignment.end_row();
    }
    double sum = 0;
    std::set<int> used;
    for (const auto [row, column] : std::views::zip(gains, assignment.solve())) {
      if (column == Assignment::kNone) continue;
      ASSERT_TRUE(row[column] > 0 && used.insert(column).second);
      sum += row[column];
    }
    ASSERT_EQ(sum, best_by_trying_all(gains)) << trial;
  }
}

TEST(Kalman, WithoutWanderIsTheLineOfLeastSquares) {
  const std::array<double, 5> values{1.0, 2.2, 2.9, 4.1, 4.8};
  perception::Kalman filter(values[0], 1, 1e4);
  for (const double value : values | std::views::drop(1)) {
    filter.predict(1, 0);
    filter.update(value, 1);
  }
  // About the middle, the times are -2 to 2, whose squares sum to 10. The mean is 3.
  EXPECT_NEAR(filter.rate, 0.95, 1e-6);
  EXPECT_NEAR(filter.value, 3 + 2 * 0.95, 1e-6);
  EXPECT_NEAR(filter.rate_variance, 1.0 / 10, 1e-6);
  EXPECT_NEAR(filter.variance, 1.0 / 5 + 4.0 / 10, 1e-6);
}

Detection person(float left, float score = 0.9F) { return {0, "person", score, {left, 100, 40, 100}}; }

/// A tracker that gets frames at an even rate.
struct Film {
  double rate = 25;
  Tracker tracker = Tracker();
  double time = 0;
  std::span<const Track> tracks;

  std::vector<int64_t> show(const Detections& detections, const Tracker::Measure& measure = {}) {
    tracks = tracker.update(detections, time += 1 / rate, measure);
    return tracks | std::views::transform(&Track::id) | std::ranges::to<std::vector>();
  }
  void hold(const Detections& detections, int frames) {
    for (int frame = 0; frame < frames; ++frame) show(detections);
  }
};

TEST(Tracker, GivesOutOnlyWhatIsSeenThreeTimesInARow) {
  Film film;
  for (const bool seen : {true, false, true, true, false, true, true}) {
    EXPECT_THAT(film.show(seen ? Detections{person(0, 1)} : Detections{}), IsEmpty());
  }
  EXPECT_THAT(film.show({person(0)}), ElementsAre(1));
}

TEST(Tracker, WeakDetectionsKeepATrackButStartNone) {
  Film film;
  film.hold({person(0)}, 3);
  film.hold({person(0, 0.2F), person(500, 0.2F)}, 100);
  ASSERT_THAT(film.show({person(0, 0.2F), person(500, 0.2F)}), ElementsAre(1));
  EXPECT_FALSE(film.tracks[0].coasting);
}

TEST(Tracker, CoastsThroughAGapAndKeepsTheId) {
  Film film;
  for (int frame = 0; frame < 30; ++frame) film.show({person(4 * frame)});
  ASSERT_THAT(film.show({}), ElementsAre(1));
  EXPECT_TRUE(film.tracks[0].coasting);
  EXPECT_NEAR(film.tracks[0].box.left, 4 * 30, 0.5);
  EXPECT_NEAR(film.tracks[0].velocity_x, 4 * 25, 1);
  film.hold({}, 23);
  EXPECT_THAT(film.show({}), IsEmpty());
  EXPECT_THAT(film.show({person(4 * 55)}), ElementsAre(1));

  film.hold({}, 100);
  film.hold({person(4 * 156)}, 2);
  EXPECT_THAT(film.show({person(4 * 156)}), ElementsAre(2));
}

TEST(Tracker, ObjectsThatCrossKeepTheirIds) {
  Film film;
  for (int frame = 0; frame < 100; ++frame) {
    const bool hidden = std::abs(frame - 50) < 5;
    film.show(hidden ? Detections{person(3 * frame)} : Detections{person(3 * frame), person(300 - 3 * frame)});
  }
  ASSERT_THAT(film.show({person(0), person(300)}), ElementsAre(1, 2));
  EXPECT_NEAR(film.tracks[0].box.left, 300, 1);
}

TEST(Tracker, FollowsWhatMovesItsOwnWidthEachFrameAtFiveFramesASecond) {
  Film film{.rate = 5};
  for (int frame = 0; frame < 20; ++frame) {
    EXPECT_EQ(film.show({person(40 * frame)}), std::vector<int64_t>(frame < 2 ? 0 : 1, 1)) << frame;
  }
}

TEST(Tracker, KeepsAnObjectThatStartsStopsAndSways) {
  for (const double rate : {5, 10, 30}) {
    Film film{.rate = rate};
    film.hold({person(0)}, 3 * rate);
    // Up to 2.5 widths a second, reached in under a second.
    for (double time = 0; time < 10; time += 1 / rate) {
      const float left = 50 * (1 - std::cos(2 * time));
      ASSERT_THAT(film.show({person(left)}), ElementsAre(1)) << rate << " at " << time;
      ASSERT_NEAR(film.tracks[0].box.left, left, 12) << rate << " at " << time;
    }
  }
}

TEST(Tracker, ClassesVote) {
  Film film;
  const Detection statue{1, "statue", 0.95F, person(0).box};
  film.hold({person(0)}, 10);
  film.hold({statue}, 2);
  EXPECT_EQ(film.tracks[0].label, "person");
  film.hold({statue, person(0, 0.7F)}, 5);
  film.hold({statue}, 30);
  ASSERT_THAT(film.show({statue}), ElementsAre(1));
  EXPECT_EQ(film.tracks[0].label, "statue");
}

TEST(Tracker, ClosingSpeedWithstandsNoiseAndAMismatch) {
  Film film;
  std::mt19937 random(2);
  std::normal_distribution<float> noise(0, 0.2F);
  for (int frame = 0; frame <= 50; ++frame) {
    const float metres = frame == 45 ? 5 : 50 - 0.4F * frame + noise(random);
    film.show({person(0)}, [&](const Detection&) { return Distance{metres, 0.2F}; });
  }
  const Track& track = film.tracks[0];
  EXPECT_NEAR(track.distance.value().metres, 30, 0.3);
  EXPECT_LT(track.distance->sigma, 0.2);
  EXPECT_NEAR(track.closing_speed.value(), 10, 1);
  EXPECT_NEAR(track.time_to_contact.value(), 3, 0.3);
}

TEST(Tracker, TimeToContactComesFromGrowthWithoutADistance) {
  Film film;
  for (int frame = 0; frame <= 50; ++frame) {
    const float side = 2000 / (50 - 0.4F * frame);
    film.show({{0, "sign", 1, {500 - side / 2, 500 - side / 2, side, side}}, person(0)});
  }
  EXPECT_FALSE(film.tracks[0].distance || film.tracks[0].closing_speed);
  EXPECT_NEAR(film.tracks[0].time_to_contact.value(), 3, 0.1);
  EXPECT_FALSE(film.tracks[1].time_to_contact);
}

TEST(Tracker, ABoxThatSettlesAndJittersThreatensNoContact) {
  Film film;
  std::mt19937 random(5);
  for (int frame = 0; frame < 200; ++frame) {
    Detection found = person(0);
    found.box.height = std::min(85 + 5 * frame, 100) + random() % 7;
    film.show({found});
    for (const Track& track : film.tracks) ASSERT_FALSE(track.time_to_contact) << frame;
  }
}

TEST(Tracker, IgnoresBoxesThatAreNoneAndRefusesAnEarlierTime) {
  Film film;
  film.hold({person(NAN), person(INFINITY), person(0, NAN), {0, "", 1, {0, 0, 0, 10}}}, 5);
  EXPECT_THAT(film.tracks, IsEmpty());
  EXPECT_THROW(film.tracker.update({}, 0), Error);
}

TEST(Tracker, StopsAllocatingAsObjectsComeAndGo) {
  Tracker tracker;
  Detections detections(20);
  int64_t before = 0;
  for (int frame = 0; frame < 600; ++frame) {
    if (frame == 300) before = allocation_count();
    for (int object = 0; object < 20; ++object) {
      const int leaps = (frame + object) / 20;
      detections[object] = person(5000 * object + 200 * leaps);
    }
    tracker.update(detections, frame / 25.0);
  }
  EXPECT_EQ(allocation_count(), before);
}

}  // namespace
}  // namespace tercel::test
