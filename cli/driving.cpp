#include "driving.hpp"

#include "base/fail.hpp"
#include "engine/engine_state.hpp"

namespace tercel::cli {

std::vector<Option> TripOptions::before(std::vector<Option> own) {
  own.insert(own.begin(),
             {{"--track",
               &track_,
               "1 is straight, 2 has a bend and 3 has two; by default all",
               "N",
               false,
               {},
               1,
               sim::Track::kTestTracks},
              {"--random-track", &random_track_, "The Nth random track instead", "N", false, {}, 1},
              {"--speed", &speed_, "In units of 13 cm a second; by default both 2 and 5", "S", false, {}, 0.1, 50},
              {"--delay", &delay_ms_, "Milliseconds from a frame to its steering", "MS", false, {}, 0, 10'000}});
  return own;
}

std::vector<sim::Trip> TripOptions::trips() const {
  if (track_ != 0 && random_track_ != 0) throw UsageError("give --track or --random-track, not both");
  std::vector<sim::Course> courses;
  if (random_track_ != 0) courses.push_back(sim::Course::random(random_track_));
  for (int number = 1; number <= sim::Track::kTestTracks && random_track_ == 0; ++number) {
    if (track_ == 0 || track_ == number) courses.push_back(sim::Course::test(number));
  }
  std::vector<sim::Trip> trips;
  for (const sim::Course& course : courses) {
    for (const double speed : speed_ != 0 ? std::vector{speed_} : std::vector{2.0, 5.0}) {
      trips.push_back({course, speed, delay_ms_ / 1000});
    }
  }
  return trips;
}

tasks::PilotRecipe pilot_recipe(const LoadedModel& model) {
  return within(model.path, [&] { return tasks::pilot_recipe(model.original.state().model()); });
}

Engine variant_of(const Engine& engine, const std::string& precision,
                  const std::map<std::string, std::string>& settings, int threads) {
  BuildOptions options = engine.state().options();
  options.precision = precision;
  if (threads != 0) options.threads = threads;
  for (const auto& [key, value] : settings) options.settings[key] = value;
  return make_engine(engine.state().model(), options);
}

}  // namespace tercel::cli
