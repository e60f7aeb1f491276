#pragma once

#include <string>
#include <vector>

#include "tercel/perception_loop.hpp"

/// A result in each of the forms in which it is published. All lines end in a newline.
namespace tercel::perception {

std::string to_json(const LoopResult& result);
/// That `whole` line as the fewest lines that each have at most `most_bytes`, and a share of the objects.
std::vector<std::string> to_json_parts(const LoopResult& result, const std::string& whole, size_t most_bytes);

/// MOTChallenge's lines. `first_frame` is its number for the frame 0.
std::string to_mot(const LoopResult& result, int64_t first_frame);

/// For people.
std::string to_text(const LoopResult& result);
std::string to_text(const Health& health);
/// Such as "#12 person 8.3 m".
std::string caption_of(const Track& track);

}  // namespace tercel::perception
