#include "each_frame.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "base/text.hpp"
#include "interruptions.hpp"
#include "output.hpp"

namespace tercel::cli {

Option inputs_option(std::vector<std::string>& inputs) {
  return {"INPUT", &inputs, "Images, folders, videos, a camera's number or a stream's address", "", true};
}

bool for_each_frame(const std::vector<media::Source>& sources, const std::function<void(media::Frame&)>& use) {
  catch_interruptions();
  media::FrameReader reader(sources);
  Progress images("images", std::ranges::count_if(sources, &media::Source::is_image));
  Progress frames("frames", 0);
  bool all_read = true;
  const bool may_stall = std::ranges::all_of(sources, &media::Source::is_live);
  while (std::optional<media::Frame> frame = reader.next(may_stall ? was_interrupted : nullptr)) {
    const media::Source& source = sources[frame->source];
    if (was_interrupted()) {
      // That is the way to end a live source.
      if (source.is_live()) break;
      log::write(log::Level::Error, "interrupted at " + source.name);
      return false;
    }
    if (!frame->error.empty()) {
      log::write(log::Level::Error, frame->error);
      all_read = false;
      continue;
    }
    if (frame->index == 0) frames = Progress("frames", frame->count);
    use(*frame);
    (source.is_image() ? images : frames).advance();
  }
  return all_read;
}

std::string describe_frame(const media::Source& source, const media::Frame& frame, bool json, std::string_view key,
                           const std::vector<std::string>& items) {
  if (json) {
    return fmt::format("{{\"source\":{},\"frame\":{},\"width\":{},\"height\":{},\"{}\":[{}]}}\n",
                       report::json_string(source.name), frame.index, frame.image.width(), frame.image.height(), key,
                       join(items, ","));
  }
  return fmt::format("{}{}\n  {}\n", report::to_text(source.name),
                     source.is_image() ? "" : fmt::format(", frame {}", frame.index),
                     items.empty() ? "nothing found" : join(items, "\n  "));
}

}  // namespace tercel::cli
