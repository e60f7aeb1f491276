#include "perception/publisher.hpp"

#include <algorithm>

#include "base/fail.hpp"
#include "base/files.hpp"
#include "media/sources.hpp"
#include "media/video_file.hpp"
#include "perception/line_file.hpp"
#include "perception/messages.hpp"
#include "perception/udp.hpp"

namespace tercel::perception {

/// What all outputs share.
struct OutputContext {
  std::string name;
  std::optional<size_t> camera;
  Journal& journal;
  const std::atomic<bool>& hurry;
};

class Output {
 public:
  Output(const Output&) = delete;
  Output& operator=(const Output&) = delete;
  virtual ~Output() = default;

  void take(const Publication& publication) {
    if (camera_.value_or(publication.camera) != publication.camera) return;
    if (Outlet::Job job = job_for(publication)) outlet.offer(std::move(job), publication.live);
  }
  virtual void close(bool live, bool /*whole*/) { outlet.close(live); }
  [[nodiscard]] virtual bool failed() const { return outlet.failed(); }
  [[nodiscard]] virtual bool is_gone() const { return false; }

  Outlet outlet;

 protected:
  Output(const OutputContext& context, Outlet::Options options)
      : outlet(reporting(std::move(options), context), context.hurry), camera_(context.camera) {}

  /// It holds all that it needs, as it may outlive both the result and the derived class. Empty for no job.
  virtual Outlet::Job job_for(const Publication& publication) = 0;

 private:
  static Outlet::Options reporting(Outlet::Options options, const OutputContext& context) {
    options.report = [name = context.name, &journal = context.journal](std::string_view why) {
      journal.warn(name, why, why);
    };
    return options;
  }

  std::optional<size_t> camera_;
};

namespace {

namespace fs = std::filesystem;
using Form = OutputFile::Form;

constexpr size_t kFreshResults = 8;  // As many as wait for a live reader.

class Lines final : public Output {
 public:
  using Format = std::string (*)(const Publication&);

  Lines(const OutputContext& context, const std::shared_ptr<LineFile>& file, Format format)
      : Output(context, file->has_reader() ? Outlet::Options{.live_capacity = kFreshResults, .has_reader = true}
                                           : Outlet::Options{}),
        file_(file),
        format_(format) {}

  void close(bool live, bool whole) override {
    if (whole && !file_->has_reader()) outlet.offer(writing(""), /*live=*/false);
    outlet.close(live);
  }
  [[nodiscard]] bool is_gone() const override { return file_->is_gone(); }

 private:
  Outlet::Job job_for(const Publication& publication) override { return writing(format_(publication)); }
  Outlet::Job writing(std::string lines) {
    return [file = file_, text = std::move(lines)](const std::stop_token& stop) { file->write(text, stop); };
  }

  std::shared_ptr<LineFile> file_;
  Format format_;
};

std::string as_json(const Publication& publication) {
  if (publication.json.empty()) publication.json = to_json(publication.result);
  return publication.json;
}
std::string as_text(const Publication& publication) { return to_text(publication.result); }
std::string as_mot(const Publication& publication) { return to_mot(publication.result, publication.first_frame); }

class Datagrams final : public Output {
 public:
  Datagrams(const OutputContext& context, const std::string& address)
      : Output(context, {.live_capacity = kFreshResults}), sender_(std::make_shared<UdpSender>(address)) {}

  /// Listeners come and go.
  [[nodiscard]] bool failed() const override { return false; }

 private:
  Outlet::Job job_for(const Publication& publication) override {
    const std::vector<std::string> parts =
        to_json_parts(publication.result, as_json(publication), UdpSender::kMostBytes);
    return [sender = sender_, parts](const std::stop_token&) {
      for (const std::string& part : parts) sender->send(part);
    };
  }

  std::shared_ptr<UdpSender> sender_;
};

class Video final : public Output {
 public:
  Video(const OutputContext& context, fs::path path)
      : Output(context, {.capacity = 4}), path_(std::move(path)), journal_(context.journal) {
    check_writable(path_);
    within(path_.string(), media::opencv);
  }

  void close(bool live, bool /*whole*/) override {
    outlet.close(live);
    try {
      if (*file_) (*file_)->finish();
    } catch (const std::exception& error) {
      journal_.write(log::Level::Error, error.what());
      unfinished_ = true;
    }
    file_->reset();
  }
  [[nodiscard]] bool failed() const override { return outlet.failed() || unfinished_; }

 private:
  Outlet::Job job_for(const Publication& publication) override {
    if (!publication.image) return {};
    std::vector<std::string> captions;
    std::vector<Detection> boxes;
    for (const Track& track : publication.result.objects) {
      captions.push_back(caption_of(track));
      // The id picks the colour.
      boxes.push_back({.class_id = static_cast<int>(track.id % 1'000'000), .score = track.score, .box = track.box});
    }
    return [file = file_, path = path_, rate = publication.frame_rate, image = *publication.image, captions,
            boxes](const std::stop_token&) mutable {
      for (size_t index = 0; index < boxes.size(); ++index) boxes[index].label = captions[index];
      media::Image drawing = image.clone();  // Other videos share the frame.
      media::opencv().draw(drawing, boxes);
      if (!*file) file->emplace(path, image.width(), image.height(), rate);
      (*file)->write(drawing);
    };
  }

  fs::path path_;
  Journal& journal_;
  std::shared_ptr<std::optional<media::VideoFile>> file_ = std::make_shared<std::optional<media::VideoFile>>();
  bool unfinished_ = false;
};

}  // namespace

std::string name_of_camera(const LoopOptions& options, size_t camera) {
  return options.cameras[camera].name.empty() ? std::to_string(camera) : options.cameras[camera].name;
}

std::vector<OutputFile> output_files(const LoopOptions& options) {
  std::vector<OutputFile> files;
  for (const fs::path& path : options.outputs) {
    require(!path.empty() && !media::has_image_extension(path), "`{}`: an output is a .jsonl, a .txt or a video",
            path.string());
    const std::string extension = extension_of(path);
    const Form form = extension == ".txt" || extension == ".csv" ? Form::Mot
                      : media::has_video_extension(path)         ? Form::Video
                                                                 : Form::Json;
    if (form == Form::Json || options.cameras.size() == 1) {
      files.push_back({path, form});
      continue;
    }
    for (size_t camera = 0; camera < options.cameras.size(); ++camera) {
      files.push_back({fs::path(path).replace_extension(name_of_camera(options, camera) + path.extension().string()),
                       form, camera});
    }
  }
  return files;
}

Publisher::Publisher(const LoopOptions& options, Journal& journal, const std::atomic<bool>& hurry) {
  // The quickest first.
  for (const std::string& address : options.udp) {
    outputs_.push_back(std::make_unique<Datagrams>(OutputContext{"UDP " + address, {}, journal, hurry}, address));
  }
  if (options.print != LoopOptions::Print::Nothing) {
    outputs_.push_back(std::make_unique<Lines>(OutputContext{"standard output", {}, journal, hurry},
                                               std::make_shared<LineFile>(""),
                                               options.print == LoopOptions::Print::Json ? as_json : as_text));
  }
  for (const auto& [path, form, camera] : output_files(options)) {
    const OutputContext context{path.string(), camera, journal, hurry};
    if (form == Form::Video) {
      require(!options.cameras[camera.value_or(0)].source.empty(), "{}: a video needs frames to draw on",
              path.string());
      outputs_.push_back(std::make_unique<Video>(context, path));
    } else {
      outputs_.push_back(
          std::make_unique<Lines>(context, std::make_shared<LineFile>(path), form == Form::Mot ? as_mot : as_json));
    }
  }
}

Publisher::~Publisher() = default;

void Publisher::publish(const Publication& publication) {
  for (const auto& output : outputs_) output->take(publication);
}

void Publisher::close(bool live, bool whole) {
  // Files do not wait for readers.
  for (size_t index = outputs_.size(); index-- > 0;) outputs_[index]->close(live, whole);
}

void Publisher::report(Health& health) const {
  for (const auto& output : outputs_) {
    health.unsent += output->outlet.lost();
    health.complete = health.complete && !output->failed();
  }
}

bool Publisher::is_deserted() const {
  return !outputs_.empty() && std::ranges::all_of(outputs_, [](const auto& output) { return output->is_gone(); });
}

}  // namespace tercel::perception
