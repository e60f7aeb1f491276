#include "tasks/detector_tiles.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "tasks/masks.hpp"
#include "tasks/oriented.hpp"

namespace tercel::tasks {
namespace {

constexpr int kLevelStep = 3;        // Each level's tiles are this many times as wide as the last's.
constexpr float kEdgeShare = 0.01F;  // Of a tile's size: how near to its edge the box of a cut object ends.
constexpr float kSameObject = 0.5F;  // The IoU from which two tiles show one object.

constexpr std::array kSides{&Box::left, &Box::top, &Box::right, &Box::bottom};
constexpr float outwards(int side) { return side < 2 ? -1 : 1; }

float area(const Box& box) { return std::max(box.right - box.left, 0.0F) * std::max(box.bottom - box.top, 0.0F); }

Box common(const Box& a, const Box& b) {
  return {std::max(a.left, b.left), std::max(a.top, b.top), std::min(a.right, b.right), std::min(a.bottom, b.bottom)};
}

/// The upright box around a turned one.
Box extent_of(const Detection& found) {
  const auto [left, top, width, height] = found.box;
  const float cos = std::abs(std::cos(found.angle));
  const float sin = std::abs(std::sin(found.angle));
  const float wider = (width * cos + height * sin - width) / 2;
  const float taller = (width * sin + height * cos - height) / 2;
  return {left - wider, top - taller, left + width + wider, top + height + taller};
}

/// Tiles spread evenly along one side of the frame.
struct Row {
  int length;
  int size;
  int count;

  Row(int frame, int tile, float overlap)
      : length(frame),
        size(std::min(frame, tile)),
        count(1 + static_cast<int>(std::ceil((length - size) / (size * (1.0 - overlap))))) {}

  // NV12 and YUYV can be cut only at even places.
  [[nodiscard]] float start(int index) const {
    return index == 0 ? 0 : static_cast<float>(int64_t{length - size} * index / (count - 1) & ~1);
  }
  [[nodiscard]] float end(int index) const {
    return index + 1 == count ? static_cast<float>(length) : start(index) + static_cast<float>(size);
  }
};

}  // namespace

Tiles::Tiles(const DetectorRecipe& recipe)
    : task_(recipe.task),
      tiling_(recipe.tiling),
      canvas_(recipe.boxes.selection.canvas),
      max_detections_(recipe.max_detections) {}

size_t Tiles::cut(const ImageView& frame) {
  frame_ = frame;
  tiles_.clear();
  pieces_.clear();
  keypoints_.clear();
  piece_pixels_.clear();
  float least_size = 0;
  for (int level = 0, size = tiling_.size;; ++level, size *= kLevelStep) {
    // A tile has the shape of the network's input.
    const auto side = [&](int64_t share) {
      return std::max(2, static_cast<int>(size * share / std::max(canvas_.width, canvas_.height) + 1) & ~1);
    };
    const int width = side(canvas_.width);
    const int height = side(canvas_.height);
    // Tiles that are most of the frame show little more than the frame does.
    const bool whole = level > 0 && 2 * width > frame.width && 2 * height > frame.height;
    const size_t before = tiles_.size();
    add_level(level, whole ? frame.width : width, whole ? frame.height : height, least_size);
    if (tiles_.size() == before + 1) return tiles_.size();
    least_size = static_cast<float>(size) * tiling_.overlap;
  }
}

void Tiles::add_level(int level, int width, int height, float least_size) {
  const Row across(frame_.width, width, tiling_.overlap);
  const Row down(frame_.height, height, tiling_.overlap);
  for (int y = 0; y < down.count; ++y) {
    for (int x = 0; x < across.count; ++x) {
      tiles_.push_back({{across.start(x), down.start(y), across.end(x), down.end(y)}, level, least_size});
    }
  }
}

ImageView Tiles::view(size_t tile) const {
  const Box& part = tiles_[tile].area;
  const auto left = static_cast<ptrdiff_t>(part.left);
  const auto top = static_cast<ptrdiff_t>(part.top);
  ImageView view = frame_;
  view.pixels += top * view.stride + left * bytes_per_pixel(view.format);
  if (view.chroma != nullptr) view.chroma += top / 2 * view.stride + left;
  view.width = static_cast<int>(part.right - part.left);
  view.height = static_cast<int>(part.bottom - part.top);
  return view;
}

bool Tiles::is_cut(const Box& box, const Box& seen, float margin, int side) const {
  const Box frame{0, 0, static_cast<float>(frame_.width), static_cast<float>(frame_.height)};
  const auto edge = kSides[side];
  return seen.*edge != frame.*edge && (seen.*edge - box.*edge) * outwards(side) < margin;
}

bool Tiles::is_cut(const Box& box, const Box& seen, float margin) const {
  return std::ranges::any_of(std::array{0, 1, 2, 3}, [&](int side) { return is_cut(box, seen, margin, side); });
}

/// Whether the piece is cut, and a neighbour shows all of it and what lies beyond.
bool Tiles::has_better_view(const Piece& piece) const {
  return is_cut(piece.box, piece.seen, piece.margin) && std::ranges::any_of(tiles_, [&](const Tile& tile) {
           return tile.level == tiles_[piece.tile].level && !is_cut(piece.box, tile.area, piece.margin);
         });
}

void Tiles::add(size_t tile, std::span<const Detection> detections) {
  const Box& seen = tiles_[tile].area;
  const float margin = kEdgeShare * std::max(seen.right - seen.left, seen.bottom - seen.top);
  for (Detection found : detections) {
    found.box.left += seen.left;
    found.box.top += seen.top;
    found.mask.left += static_cast<int>(seen.left);
    found.mask.top += static_cast<int>(seen.top);
    const size_t extras = task_ == Task::Pose ? keypoints_.size() : piece_pixels_.size();
    const Piece piece{found, extent_of(found), seen, margin, tile, extras};
    if (std::max(found.box.width, found.box.height) < tiles_[tile].least_size || has_better_view(piece)) continue;
    pieces_.push_back(piece);
    for (const auto& [x, y, score] : found.keypoints) keypoints_.push_back({x + seen.left, y + seen.top, score});
    piece_pixels_.insert(piece_pixels_.end(), found.mask.pixels.begin(), found.mask.pixels.end());
  }
}

/// Two pieces are one object if their boxes agree where both tiles can see. The first then grows across its seams.
bool Tiles::take_in(Piece& piece, const Piece& other, float iou) const {
  const float shared = area(common(piece.box, other.box));
  if (shared == 0 || piece.tile == other.tile) return false;
  const Box both = common(piece.seen, other.seen);
  if (shared <= iou * (area(common(piece.box, both)) + area(common(other.box, both)) - shared)) return false;
  for (int side = 0; side < 4; ++side) {
    const auto edge = kSides[side];
    if (!is_cut(piece.box, piece.seen, piece.margin, side)) continue;
    if ((other.box.*edge - piece.box.*edge) * outwards(side) <= 0) continue;
    piece.box.*edge = other.box.*edge;
    piece.seen.*edge = other.seen.*edge;
  }
  return true;
}

/// The pieces come by class, and within it best first.
void Tiles::join_pieces(float iou) {
  for (size_t first = 0; first < pieces_.size(); ++first) {
    Piece& piece = pieces_[first];
    for (bool grown = piece.part_of < 0; grown;) {
      const float before = area(piece.box);
      for (size_t second = first + 1; second < pieces_.size(); ++second) {
        Piece& other = pieces_[second];
        if (other.found.class_id != piece.found.class_id) break;
        if (other.part_of < 0 && take_in(piece, other, iou)) other.part_of = static_cast<int>(first);
      }
      grown = area(piece.box) > before;
    }
    const auto [left, top, right, bottom] = piece.box;
    piece.found.box = {left, top, right - left, bottom - top};
  }
}

/// An object's mask is its best piece's, and the others' beyond that piece's tile.
void Tiles::join_masks() {
  const auto size_of = [](const Mask& mask) { return static_cast<size_t>(mask.width) * mask.height; };
  size_t total = 0;
  for (Detection& found : detections_) total += size_of(found.mask = mask_bounds(found.box));
  mask_pixels_.assign(total, 0);
  uint8_t* pixels = mask_pixels_.data();
  for (size_t index = 0; index < detections_.size(); ++index) {
    Mask& mask = detections_[index].mask;
    const int best = objects_[index];
    const Box& covered = tiles_[pieces_[best].tile].area;
    for (int piece = best; piece < std::ssize(pieces_); ++piece) {
      if (piece != best && pieces_[piece].part_of != best) continue;
      const Mask& part = pieces_[piece].found.mask;
      const uint8_t* from = piece_pixels_.data() + pieces_[piece].extras;
      for (int y = std::max(part.top, mask.top); y < std::min(part.top + part.height, mask.top + mask.height); ++y) {
        for (int x = std::max(part.left, mask.left); x < std::min(part.left + part.width, mask.left + mask.width);
             ++x) {
          const bool inside = x >= covered.left && x < covered.right && y >= covered.top && y < covered.bottom;
          if (inside && piece != best) continue;
          pixels[ptrdiff_t{y - mask.top} * mask.width + x - mask.left] |=
              from[ptrdiff_t{y - part.top} * part.width + x - part.left];
        }
      }
    }
    mask.pixels = {pixels, size_of(mask)};
    pixels += size_of(mask);
  }
}

std::span<const Detection> Tiles::merge(float iou) {
  std::ranges::sort(
      pieces_, {}, [](const Piece& piece) { return std::tuple(piece.found.class_id, -piece.found.score, piece.tile); });
  if (task_ != Task::Oriented) join_pieces(std::min(iou, kSameObject));

  objects_.clear();
  for (int piece = 0; piece < std::ssize(pieces_); ++piece) {
    if (pieces_[piece].part_of < 0) objects_.push_back(piece);
  }
  std::ranges::sort(objects_, {}, [&](int piece) { return std::pair(-pieces_[piece].found.score, piece); });
  detections_.clear();
  for (const int piece : objects_) {
    Detection& found = detections_.emplace_back(pieces_[piece].found);
    if (task_ == Task::Pose) found.keypoints = {keypoints_.data() + pieces_[piece].extras, found.keypoints.size()};
  }
  if (task_ == Task::Oriented) suppress_oriented(detections_, iou);
  detections_.resize(std::min(detections_.size(), max_detections_));
  if (task_ == Task::Segment) join_masks();
  return detections_;
}

}  // namespace tercel::tasks
