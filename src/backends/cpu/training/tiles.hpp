#pragma once

// Winograd's method for a convolution with variable weights, and for its gradients. A window of up to 3 s taps with
// stride s is a 3 x 3 one on an image whose pixels are squares of s x s, and whose channels are those pixels' channels.

#include <vector>

#include "backends/cpu/training/patches.hpp"

namespace tercel::cpu {

inline constexpr int kTileOutputs = 4;
inline constexpr int kTileInputs = 6;
inline constexpr int kTilePositions = kTileInputs * kTileInputs;

/// Whether the method pays for an unpadded convolution of `image` that gives `places`.
bool suits_tiles(const Window& window, int64_t groups, const Shape& image, const Shape& places);

/// A batch of images seen as squares of pixels.
class Squares {
 public:
  /// Channels of a square that adjoin in memory.
  struct Chunk {
    int64_t first = 0;  ///< Among the square's channels, which are [row][column][channel].
    int64_t channels = 0;
    int64_t offset = 0;
    int64_t height = 0;  ///< The squares that have it.
    int64_t width = 0;
  };

  Squares(const View& view, int64_t side);

  [[nodiscard]] const View& view() const { return view_; }
  [[nodiscard]] const std::vector<Chunk>& chunks() const { return chunks_; }
  [[nodiscard]] int64_t channels() const { return side_ * side_ * view_.shape[1]; }
  [[nodiscard]] int64_t height() const { return chunks_.front().height; }
  [[nodiscard]] int64_t width() const { return chunks_.front().width; }
  [[nodiscard]] int64_t row_step() const { return side_ * view_.strides[2]; }
  [[nodiscard]] int64_t column_step() const { return side_ * view_.pitch(); }

  /// The tap of the original window and the channel that one of a square's channels has under a tap of the 3 x 3 one.
  struct Origin {
    int64_t row;
    int64_t column;
    int64_t channel;
  };
  [[nodiscard]] Origin origin(int64_t tap, int64_t channel) const;

 private:
  View view_;
  int64_t side_;
  std::vector<Chunk> chunks_;
};

/// Tiles of 4 x 4 squares that cover a batch, in blocks whose transforms stay in the cache.
class Tiles {
 public:
  struct Tile {
    int64_t image;
    int64_t y;
    int64_t x;
  };

  Tiles(const Squares& covered, const Squares& input, const Site& site);

  [[nodiscard]] int64_t blocks() const { return blocks_; }
  [[nodiscard]] Range block(int64_t index) const { return Range{0, std::ssize(tiles_)}.piece(index, blocks_); }
  [[nodiscard]] const Tile& operator[](int64_t index) const { return tiles_[index]; }
  [[nodiscard]] int64_t most_in_block() const { return ceil_div(std::ssize(tiles_), blocks_); }

  /// An array [position][tile of a block][channel] has these floats between its tiles and its positions.
  [[nodiscard]] int64_t input_pitch() const { return input_pitch_; }
  [[nodiscard]] int64_t position_step(int64_t pitch) const;

  /// Transforms the 6 x 6 squares that start `pad` before each tile.
  void transform_inputs(const Call& call, const Squares& input, int64_t pad, Range block, float* transformed) const;

 private:
  const Kernels& kernels_;
  std::vector<Tile> tiles_;
  int64_t input_pitch_;
  int64_t blocks_;
};

// Null where the step does not suit the method.
std::unique_ptr<Layer> make_tiled_conv(const Site& site);
std::unique_ptr<Layer> make_tiled_weight_gradient(const Site& site);

/// Tries `MakeTiled` before Class.
template <Primitive Op, typename Class, auto MakeTiled>
constexpr LayerKind tiled_or() {
  LayerKind kind = layer_kind<Op, Class>();
  kind.make = [](const Site& site) {
    std::unique_ptr<Layer> tiled = MakeTiled(site);
    return tiled ? std::move(tiled) : layer_kind<Op, Class>().make(site);
  };
  return kind;
}

}  // namespace tercel::cpu
