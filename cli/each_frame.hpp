#pragma once

#include <functional>
#include <string>
#include <vector>

#include "command.hpp"
#include "media/frames.hpp"

namespace tercel::cli {

/// INPUT...
Option inputs_option(std::vector<std::string>& inputs);

/// Calls `use` for each frame while the next is decoded, until the end or Ctrl-C. A source that cannot be read is
/// reported and passed over. Returns whether all went well.
bool for_each_frame(const std::vector<media::Source>& sources, const std::function<void(media::Frame&)>& use);

/// The line for a frame: with `json`, an object with the JSON `items` as the list `key`; otherwise a heading above
/// them.
std::string describe_frame(const media::Source& source, const media::Frame& frame, bool json, std::string_view key,
                           const std::vector<std::string>& items);

}  // namespace tercel::cli
