#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "perception/lens.hpp"

namespace tercel::perception {

/// A camera's frame, read as if it had been rectified.
struct Eye {
  ImageView image;  ///< Its stride is not 0.
  Lens lens;
  bool ideal = is_ideal(lens);
};

struct Disparity {
  double pixels = 0;
  double sigma = 0;
};

/// Finds the median disparity within a box.
///
/// This is semi-global matching (Hirschmüller, 2008) on a coarse grid of the box's points. Only the rows that those
/// need are converted and rectified, so no work is done for the frame as a whole.
class StereoMatcher {
 public:
  /// The box is in the rectified left frame. Empty if too little of it has a clear match from `least` to `most`.
  std::optional<Disparity> match(const Eye& left, const Eye& right, const Rect& box, int least, int most);

 private:
  static constexpr int kGrid = 6;
  static constexpr int kCells = kGrid * kGrid;

  /// A cell's best match.
  struct Choice {
    std::optional<double> disparity;  ///< Unless it is poor, or beyond the frame or the search.
    int sum = 0;
    int rival = 0;  ///< The least sum that is not beside it.
  };

  void read_slopes(const Eye& eye, int x, int y, std::span<uint8_t> slopes);
  void add_costs(const Eye& left, const Eye& right, int row, int y);
  void add_path(int cell, int step);
  [[nodiscard]] Choice choose(int cell, int frame_width) const;

  int most_ = 0;
  int count_ = 0;  // Of disparities. The one at place k is most_ - k, so that the right frame is read forwards.
  std::array<int, kGrid> columns_{};  // Where the cells' windows start.
  std::vector<int16_t> levels_;
  std::vector<uint8_t> left_slopes_;
  std::vector<uint8_t> right_slopes_;
  std::vector<uint8_t> costs_;  // For each cell and disparity.
  std::vector<int16_t> sums_;   // The same.
  std::vector<int16_t> paths_;
};

}  // namespace tercel::perception
