#include "tercel/flow.hpp"

#include <algorithm>
#include <cmath>

#include "base/fail.hpp"
#include "base/files.hpp"
#include "command.hpp"
#include "flow/colours.hpp"
#include "flow/field.hpp"
#include "image_options.hpp"
#include "media/frames.hpp"
#include "media/video_file.hpp"
#include "model_options.hpp"
#include "output.hpp"

namespace tercel::cli {
namespace {

namespace fs = std::filesystem;

class Flow final : public Command {
 public:
  Usage usage() override {
    std::vector<Option> options = model_.around(
        {{"INPUT", &inputs_, "Two images, a folder of frames, or a video", "", true},
         {"-o,--output", &output_, "A .flo file, a picture, a video, or a folder for a file per pair", "PATH"},
         {.names = "--format",
          .target = &format_,
          .help = "For a .png or a folder; by default a picture and flo",
          .choices = {"flo", "kitti", "picture"}},
         {"--reach", &reach_, "The pixels at which a picture's colour is full; by default it adapts", "PIXELS"}});
    options.front() = {"--model", options.front().target, "A two-frame model", "FILE", true};
    drop_options_of_detectors(options);
    return {"flow", "Estimate where each pixel moves from one frame to the next",
            "  tercel flow first.png second.png -o motion.flo --model flow.onnx\n"
            "  tercel flow drive.mp4 -o motion.mp4 --model flow.onnx --device cuda\n"
            "  tercel flow frames -o flows --format kitti --model raft.onnx",
            options};
  }

  void run() override {
    const std::vector<media::Source> sources = media::list_sources(inputs_);
    const bool stills = std::ranges::all_of(sources, &media::Source::is_image);
    if (stills ? sources.size() < 2 : sources.size() > 1)
      throw UsageError("flow takes two or more images, or one video");
    choose_output(stills && sources.size() == 2);
    std::vector<fs::path> read{model_.path()};
    for (const media::Source& source : sources) read.emplace_back(source.name);
    std::vector<fs::path> written{output_};
    for (size_t i = 0; to_folder_ && stills && i + 1 < sources.size(); ++i) written.push_back(file_for(sources[i], 0));
    protect_inputs(written, read);

    const Engine engine = model_.load().engine;
    FlowEstimator estimator = within(model_.path(), [&] { return FlowEstimator(engine); });
    media::FrameReader reader(sources);
    Progress progress("frames", stills ? std::ssize(sources) : 0);
    std::optional<media::Frame> earlier;
    int64_t pairs = 0;
    for (std::optional<media::Frame> frame; (frame = reader.next()); earlier = std::move(frame), progress.advance()) {
      require(frame->error.empty(), "{}", frame->error);
      const auto field = within(sources[frame->source].name, [&] { return estimator.next(frame->image.view()); });
      if (!field) continue;
      const media::Source& source = sources[earlier->source];
      if (!output_.empty()) write(*field, file_for(source, earlier->index), frame->rate);
      tell(*field, source, earlier->index);
      ++pairs;
    }
    require(pairs > 0, "{}: flow takes two frames, and there are fewer", sources.front().name);
    if (video_) video_->finish();
  }

 private:
  void choose_output(bool one_pair) {
    if (output_.empty()) return;
    const std::string extension = extension_of(output_);
    const bool picture = media::has_image_extension(output_) || media::has_video_extension(output_);
    to_folder_ = fs::is_directory(output_) || (!picture && extension != ".flo");
    if (!to_folder_ && !one_pair && !media::has_video_extension(output_))
      throw UsageError("-o: more than one pair needs a folder or a video");
    const std::string natural = !to_folder_ && picture ? "picture" : "flo";
    if (format_.empty()) format_ = natural;
    if (!to_folder_ && format_ != natural && !(format_ == "kitti" && extension == ".png"))
      throw UsageError(fmt::format("--format {} does not go into a {} file", format_, extension));
    make_folder(to_folder_ ? fs::path(output_) : fs::path(output_).parent_path());
  }

  /// A pair is named after its first frame.
  [[nodiscard]] fs::path file_for(const media::Source& source, int64_t index) const {
    if (!to_folder_) return output_;
    const bool still = source.kind == media::Source::Kind::Image;
    const std::string stem = still ? fs::path(source.name).stem().string() : fmt::format("{:06}", index);
    return fs::path(output_) / (stem + (format_ == "flo" ? ".flo" : ".png"));
  }

  void write(const FlowField& field, const fs::path& file, double rate) {
    if (format_ == "flo") return flow::write_flo(file, field);
    if (format_ == "kitti") return flow::write_kitti(file, field);
    // The scale follows the motion slowly, so that a video does not flicker.
    const float reach = reach_ > 0 ? static_cast<float>(reach_) : flow::typical_reach(field);
    recent_reach_ = recent_reach_ > 0 ? std::lerp(recent_reach_, reach, 0.1F) : reach;
    const media::Image picture = flow::paint(field, recent_reach_);
    if (extension_of(file) == ".png") return flow::write_png(file, flow::encode_png(picture));
    if (!media::has_video_extension(file)) return media::write_image(file, picture);
    if (!video_) video_.emplace(file, field.width, field.height, rate > 0 ? rate : 25);
    video_->write(picture);
  }

  void tell(const FlowField& field, const media::Source& source, int64_t index) const {
    double sum = 0;
    double most = 0;
    for (size_t i = 0; i < field.uv.size(); i += 2) {
      const double length = std::sqrt(field.uv[i] * field.uv[i] + field.uv[i + 1] * field.uv[i + 1]);
      sum += length;
      most = std::max(most, length);
    }
    const double mean = sum / field.width / field.height;
    if (!json)
      return print(fmt::format("{}, frame {}: {:.3f} px on average, {:.3f} at most\n", source.name, index, mean, most));
    print({.figures = {{"source", source.name},
                       {"frame", index},
                       {"width", int64_t{field.width}},
                       {"height", int64_t{field.height}},
                       {"mean_flow", mean},
                       {"max_flow", most}}},
          true);
  }

  ModelOptions model_;
  std::vector<std::string> inputs_;
  std::string output_;
  std::string format_;
  double reach_ = 0;
  bool to_folder_ = false;
  float recent_reach_ = 0;
  std::optional<media::VideoFile> video_;
};

}  // namespace

std::unique_ptr<Command> flow_command() { return std::make_unique<Flow>(); }

}  // namespace tercel::cli
