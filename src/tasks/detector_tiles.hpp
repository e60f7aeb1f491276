#pragma once

#include <span>
#include <vector>

#include "ops/box_math.hpp"
#include "tasks/detector_recipe.hpp"
#include "tercel/detection.hpp"

namespace tercel::tasks {

/// Cuts a large frame into overlapping tiles, and makes one list of what a detector finds in them.
///
/// Coarser tiles, up to the whole frame, follow the finest, for the objects that are too large for those.
class Tiles {
 public:
  explicit Tiles(const DetectorRecipe& recipe);

  /// Starts on a frame. Returns the number of its tiles: 1 if it needs no cutting.
  size_t cut(const ImageView& frame);
  [[nodiscard]] ImageView view(size_t tile) const;
  /// Copies what was found in a tile.
  void add(size_t tile, std::span<const Detection> detections);
  /// In the frame's pixels, best first. Lasts until the next frame.
  std::span<const Detection> merge(float iou);

 private:
  struct Tile {
    Box area;
    int level = 0;
    float least_size = 0;  ///< Smaller objects are left to finer tiles.
  };
  /// An object as far as one tile shows it, or several once they are joined.
  struct Piece {
    Detection found;
    Box box;
    Box seen;
    float margin = 0;  ///< A side this near to the edge of `seen` may be cut short.
    size_t tile = 0;
    size_t extras = 0;  ///< Where its keypoints or its mask start.
    int part_of = -1;   ///< The piece that took it in.
  };

  void add_level(int level, int width, int height, float least_size);
  [[nodiscard]] bool is_cut(const Box& box, const Box& seen, float margin, int side) const;
  [[nodiscard]] bool is_cut(const Box& box, const Box& seen, float margin) const;
  [[nodiscard]] bool has_better_view(const Piece& piece) const;
  bool take_in(Piece& piece, const Piece& other, float iou) const;
  void join_pieces(float iou);
  void join_masks();

  Task task_;
  Tiling tiling_;
  Canvas canvas_;
  size_t max_detections_;

  ImageView frame_;
  std::vector<Tile> tiles_;
  std::vector<Piece> pieces_;
  std::vector<int> objects_;  // The pieces that are part of no other.
  std::vector<Keypoint> keypoints_;
  std::vector<uint8_t> piece_pixels_;
  std::vector<uint8_t> mask_pixels_;
  std::vector<Detection> detections_;
};

}  // namespace tercel::tasks
