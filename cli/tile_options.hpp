#pragma once

#include <string>
#include <vector>

#include "command.hpp"
#include "model_options.hpp"

namespace tercel::cli {

/// --tile and --tile-overlap, which are settings of the model.
class TileOptions {
 public:
  /// The command's `own` options, then these.
  std::vector<Option> after(std::vector<Option> own) {
    own.push_back({"--tile", &size_, "Search large frames in tiles of this many pixels, for small objects", "SIZE"});
    own.push_back({"--tile-overlap", &overlap_, "The share of a tile that the next repeats; by default 0.2", "SHARE"});
    return own;
  }

  void apply(ModelOptions& model) const {
    model.prefer("tile", size_);
    model.prefer("tile-overlap", overlap_);
  }

 private:
  std::string size_;
  std::string overlap_;
};

}  // namespace tercel::cli
