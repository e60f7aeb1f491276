#include "media/sources.hpp"

#include <set>

#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "media/opencv.hpp"

namespace tercel::media {
namespace {

namespace fs = std::filesystem;
using Kind = Source::Kind;

constexpr size_t kNowhere = std::string_view::npos;

bool is_pipeline(std::string_view input) { return input.contains(" !") || input.contains("! "); }

/// Such as frames/%06d.jpg.
bool is_pattern(const fs::path& path) { return has_image_extension(path) && path.filename().string().contains('%'); }

Source file_source(const fs::path& path) {
  return {path.string(), has_video_extension(path) ? Kind::Video : Kind::Image};
}

std::set<fs::path> media_in(const fs::path& folder) {
  std::set<fs::path> files;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const fs::path& path = entry.path();
    if (path.filename().string().starts_with('.') || entry.is_directory()) continue;
    if (has_image_extension(path) || has_video_extension(path)) files.insert(path);
  }
  require(!files.empty(), "{}: no images or videos in this folder", folder.string());
  return files;
}

Source pipe_source(const std::string& input) {
  // A shell's pipe has no path of its own, and once it has ended nobody can write to it again.
  std::error_code nameless;
  const fs::path path = fs::canonical(input, nameless);
  return nameless ? Source{input, Kind::Video} : Source{input, Kind::Stream, path.string()};
}

Source source_beyond_files(const std::string& input) {
  if (is_digits(input)) return {"/dev/video" + input, Kind::Camera};
  if (is_pipeline(input)) {
    const std::vector<std::string_view> words = split(input, " !");
    return {words.empty() ? input : without_secrets(words.front()) + " ! ...", Kind::Stream, input};
  }
  if (input.contains("://")) return {without_secrets(input), Kind::Stream, input};
  return is_pattern(input) ? Source{input, Kind::Video} : file_source(input);
}

class ImageSequence final : public VideoReader {
 public:
  explicit ImageSequence(std::vector<Source> images) : images_(std::move(images)) {}

  std::optional<Picture> next() override {
    if (next_ == images_.size()) return std::nullopt;
    Picture picture;
    try {
      picture.image = read_image(images_[next_++].name);
    } catch (const Error& error) {
      picture.damage = error.what();
    }
    return picture;
  }
  [[nodiscard]] int64_t frame_count() const override { return std::ssize(images_); }

 private:
  std::vector<Source> images_;
  size_t next_ = 0;
};

const OpenCv& video_module() {
  try {
    return opencv();
  } catch (const Error& error) {
    throw UnusableSource(error.what());
  }
}

}  // namespace

bool has_video_extension(const fs::path& path) {
  static const std::set<std::string> known{".3gp", ".avi",   ".flv",  ".gif",  ".h264", ".h265", ".hevc", ".m2ts",
                                           ".m4v", ".mjpeg", ".mjpg", ".mkv",  ".mov",  ".mp4",  ".mpeg", ".mpg",
                                           ".mts", ".ogv",   ".ts",   ".webm", ".wmv",  ".y4m"};
  return known.contains(extension_of(path));
}

std::vector<Source> list_sources(const std::vector<std::string>& inputs) {
  std::vector<Source> sources;
  for (const std::string& input : inputs) {
    std::error_code unreadable;  // Reported when the source is opened.
    const fs::file_status status = fs::status(input, unreadable);
    if (fs::is_directory(status)) {
      for (const fs::path& file : media_in(input)) sources.push_back(file_source(file));
    } else if (fs::is_character_file(status)) {
      sources.push_back({input, Kind::Camera});
    } else if (fs::is_fifo(status)) {
      sources.push_back(pipe_source(input));
    } else {
      sources.push_back(fs::exists(status) ? file_source(input) : source_beyond_files(input));
    }
  }
  return sources;
}

std::unique_ptr<VideoReader> open_video(const Source& source, const ReadOptions& options) {
  if (source.kind == Kind::Camera) return video_module().open_camera(source.name);
  if (source.kind == Kind::Stream) {
    std::error_code no_file;
    const bool pipeline = is_pipeline(source.address) && !fs::exists(source.address, no_file);
    return pipeline ? video_module().open_pipeline(source.address, options)
                    : video_module().open_video(source.address, options);
  }
  require(fs::exists(source.name) || is_pattern(source.name), "No such file or directory");
  // FFmpeg would take what precedes a colon in a relative path for a protocol.
  return video_module().open_video(fs::absolute(source.name).string(),
                                   {options.stop, options.patience, /*live=*/false});
}

std::unique_ptr<VideoReader> open_images(std::vector<Source> images) {
  return std::make_unique<ImageSequence>(std::move(images));
}

std::string without_secrets(std::string_view text) {
  std::string shown(text);
  // Passwords are often typed unescaped, so all up to the last @ may be one.
  const size_t scheme = shown.find("://");
  if (const size_t at = shown.rfind('@'); scheme != kNowhere && at != kNowhere && at > scheme) {
    shown.replace(scheme + 3, at - scheme - 3, "***");
  }
  // Makers name their passwords as they like. Only a short number, such as a channel's, is surely none.
  for (size_t equals = shown.find('='); equals != kNowhere; equals = shown.find('=', equals + 1)) {
    const std::string_view value = std::string_view(shown).substr(equals + 1, shown.find('&', equals) - equals - 1);
    if (value.starts_with("***: ")) break;  // A source's name, hidden already, and what is wrong with it.
    if (value.size() > 2 || !is_digits(value)) return shown.substr(0, equals) + "=***";
  }
  return shown;
}

}  // namespace tercel::media
