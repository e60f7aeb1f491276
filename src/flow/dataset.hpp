#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "flow/field.hpp"
#include "media/image.hpp"

namespace tercel::flow {

struct Pair {
  std::string name;
  std::string sequence;  ///< Pairs that share it are alike.
  std::filesystem::path first;
  std::filesystem::path second;
  std::filesystem::path truth;
};

/// The pairs with a true flow below a folder, in Middlebury's, FlyingChairs', Sintel's or KITTI's layout, in order.
/// Throws if there are none, or if a truth lacks its frames.
std::vector<Pair> find_pairs(const std::filesystem::path& folder);

struct Example {
  media::Image first;
  media::Image second;
  Field truth;
};

/// Throws unless the three have one size.
Example read_example(const Pair& pair);

}  // namespace tercel::flow
