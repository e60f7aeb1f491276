#include "command.hpp"
#include "data/tub_writer.hpp"
#include "media/opencv.hpp"
#include "output.hpp"
#include "sim/car.hpp"
#include "sim/recording.hpp"

namespace tercel::cli {
namespace {

class Record final : public Command {
 public:
  Usage usage() override {
    return {"record",
            "Record the simulator's expert driver as a Donkey Car tub",
            "  tercel record -o laps\n"
            "  tercel record -o more_laps --frames 30000 --seed 1",
            {{"-o,--output", &folder_, "A new or empty folder", "TUB", true},
             {.names = "--frames", .target = &frames_, .help = "How many", .value = "N", .least = 1, .most = 1e7},
             {"--seed", &seed_, "For the tracks, the light and the pushes", "N"}}};
  }

  void run() override {
    if (folder_.empty()) throw UsageError("-o: name a folder");
    const media::OpenCv& opencv = media::opencv();
    data::TubWriter tub(folder_, sim::kFrameRate);
    Progress progress("frames", frames_);
    sim::record(frames_, seed_, [&](const media::Image& frame, Controls controls) {
      tub.add(opencv.encode(frame, ".jpg"), controls.steering, controls.throttle);
      progress.advance();
    });
    tub.finish();
    print({.title = folder_, .figures = {{"frames", int64_t{frames_}}, {"seed", int64_t{seed_}}}}, json);
  }

 private:
  std::string folder_;
  int frames_ = 10'000;
  int seed_ = 0;
};

}  // namespace

std::unique_ptr<Command> record_command() { return std::make_unique<Record>(); }

}  // namespace tercel::cli
