#include "perception/stereo.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <tuple>
#include <utility>

#include "ops/image_math.hpp"

// The compiler vectorises these loops. On x86 it does so a second time for AVX2, and the loader picks.
#if defined(__x86_64__) && !defined(__clang__)
#define TERCEL_WIDEST_VECTORS [[gnu::target_clones("avx2", "default"), gnu::flatten]]
#else
#define TERCEL_WIDEST_VECTORS
#endif

namespace tercel::perception {
namespace {

// A cell's cost is the sum of absolute differences of horizontal slopes in a window. Slopes ignore a difference in
// exposure, and their low limit keeps a near object's sharp edge from claiming what lies beside it.
constexpr int kWindowWidth = 8;
constexpr int kWindowHeight = 3;
constexpr int kSteepest = 5;
static_assert(kWindowWidth * kWindowHeight * 2 * kSteepest <= UINT8_MAX);

// What it costs for a cell's disparity to differ from its neighbour's by one, and by more.
constexpr int16_t kSlant = 20;
constexpr int16_t kJump = 100;

constexpr int kVector = 16;  // Disparities come in whole vectors.

/// Four times a pixel's brightness. The first byte of YUV and grey is that already.
template <int Bytes>
int level_of(int first, int second, int third) {
  return Bytes >= 3 ? first + 2 * second + third : 4 * first;
}
template <int Bytes>
int level_of(const uint8_t* pixel) {
  return Bytes >= 3 ? level_of<Bytes>(pixel[0], pixel[1], pixel[2]) : level_of<Bytes>(pixel[0], 0, 0);
}

/// A pixel and the next, each in the low bytes of a word. Nothing beyond them is read.
template <int Bytes>
std::pair<uint32_t, uint32_t> two_pixels(const uint8_t* pixel) {
  if constexpr (Bytes < 3) return {pixel[0], pixel[Bytes]};
  std::array<uint32_t, 2> words{};
  std::memcpy(&words[0], pixel, 4);
  std::memcpy(&words[1], pixel + 2 * Bytes - 4, 4);
  return {words[0], words[1] >> 8 * (4 - Bytes)};
}

/// Beyond its sides, a frame repeats them.
template <int Bytes>
void read_row(const ImageView& image, int x, int y, std::span<int16_t> levels) {
  const uint8_t* row = image.pixels + std::clamp(y, 0, image.height - 1) * image.stride;
  const int count = static_cast<int>(levels.size());
  const int begin = std::clamp(-x, 0, count);
  const int end = std::clamp(image.width - x, begin, count);
  int16_t* __restrict to = levels.data();
  std::fill(to, to + begin, level_of<Bytes>(row));
  for (ptrdiff_t i = begin; i < end; ++i) to[i] = static_cast<int16_t>(level_of<Bytes>(row + (x + i) * Bytes));
  std::fill(to + end, to + count, level_of<Bytes>(row + ptrdiff_t{image.width - 1} * Bytes));
}

/// A rectified row is a gentle curve in the raw frame, which is followed in straight pieces.
template <int Bytes>
void rectify_row(const Eye& eye, int x, int y, std::span<int16_t> levels) {
  constexpr int kPiece = 32;
  constexpr int kFraction = 12;  // Bits, which leave enough for frames up to 500,000 pixels wide.
  const ImageView& image = eye.image;
  const auto place = [&](size_t i) {
    const Point raw = to_raw(eye.lens, {x + static_cast<double>(i), static_cast<double>(y)});
    const auto fixed = [](double position, int size) {
      return static_cast<int>((position > 0 ? std::min(position, size - 1.001) : 0) * (1 << kFraction));
    };
    return std::pair(fixed(raw.x, image.width), fixed(raw.y, image.height));
  };
  const auto blend = [](int first, int second, int position) {
    return first + (((second - first) * (position & ((1 << kFraction) - 1)) + (1 << (kFraction - 1))) >> kFraction);
  };
  auto next = place(0);
  for (size_t start = 0; start < levels.size(); start += kPiece) {
    const auto [u, v] = std::exchange(next, place(start + kPiece));
    const int du = (next.first - u) / kPiece;
    const int dv = (next.second - v) / kPiece;
    // Fetching cannot be vectorised, so it is kept apart from the arithmetic, which can.
    std::array<std::array<uint32_t, kPiece>, 4> corners;
    const int count = static_cast<int>(std::min<size_t>(kPiece, levels.size() - start));
    for (int i = 0; i < count; ++i) {
      const uint8_t* pixel =
          image.pixels + ((v + i * dv) >> kFraction) * image.stride + ptrdiff_t{(u + i * du) >> kFraction} * Bytes;
      std::tie(corners[0][i], corners[1][i]) = two_pixels<Bytes>(pixel);
      std::tie(corners[2][i], corners[3][i]) = two_pixels<Bytes>(pixel + image.stride);
    }
    for (int i = 0; i < count; ++i) {
      const auto level = [&](int corner) {
        const uint32_t word = corners[corner][i];
        return level_of<Bytes>(word & 0xFF, word >> 8 & 0xFF, word >> 16 & 0xFF);
      };
      const int above = blend(level(0), level(1), u + i * du);
      levels[start + i] = static_cast<int16_t>(blend(above, blend(level(2), level(3), u + i * du), v + i * dv));
    }
  }
}

template <int Bytes>
void read_levels(const Eye& eye, int x, int y, std::span<int16_t> levels) {
  eye.ideal ? read_row<Bytes>(eye.image, x, y, levels) : rectify_row<Bytes>(eye, x, y, levels);
}

void add_differences(const uint8_t* __restrict window, const uint8_t* __restrict row, uint8_t* __restrict costs,
                     int count) {
  for (int k = 0; k < count; ++k) {
    uint8_t sum = costs[k];
    for (int i = 0; i < kWindowWidth; ++i) {
      const uint8_t a = window[i];
      const uint8_t b = row[k + i];
      sum += static_cast<uint8_t>(std::max(a, b) - std::min(a, b));
    }
    costs[k] = sum;
  }
}

/// L(k) = C(k) + min(L'(k), L'(k ± 1) + slant, min L' + jump) - min L', where L' is the last cell's. Returns min L.
int16_t extend_path(const int16_t* __restrict last, int16_t lowest, const uint8_t* __restrict costs,
                    int16_t* __restrict path, int16_t* __restrict sums, int count) {
  const auto jump = static_cast<int16_t>(lowest + kJump);
  int16_t least = INT16_MAX;
  for (int k = 0; k < count; ++k) {
    const auto slant = static_cast<int16_t>(std::min<int16_t>(+last[k - 1], +last[k + 1]) + kSlant);
    const auto cost =
        static_cast<int16_t>(costs[k] + std::min<int16_t>(std::min<int16_t>(+last[k], slant), jump) - lowest);
    path[k] = cost;
    sums[k] = static_cast<int16_t>(sums[k] + cost);
    least = std::min(least, cost);
  }
  return least;
}

}  // namespace

void StereoMatcher::read_slopes(const Eye& eye, int x, int y, std::span<uint8_t> slopes) {
  levels_.resize(std::max(levels_.size(), slopes.size() + 2));
  const std::span row(levels_.data(), slopes.size() + 2);
  switch (bytes_per_pixel(eye.image.format)) {
    case 1: read_levels<1>(eye, x - 1, y, row); break;
    case 2: read_levels<2>(eye, x - 1, y, row); break;
    case 3: read_levels<3>(eye, x - 1, y, row); break;
    default: read_levels<4>(eye, x - 1, y, row);
  }
  const int16_t* __restrict levels = levels_.data();
  for (size_t i = 0; i < slopes.size(); ++i) {
    const auto slope = static_cast<int16_t>(static_cast<int16_t>(levels[i + 2] - levels[i]) >> 2);
    slopes[i] = static_cast<uint8_t>(std::clamp<int16_t>(slope, -kSteepest, kSteepest) + kSteepest);
  }
}

/// Adds one row of pixels to the costs of a row of cells.
void StereoMatcher::add_costs(const Eye& left, const Eye& right, int row, int y) {
  const int first = columns_.front();
  read_slopes(right, first - most_, y, right_slopes_);
  const bool apart = left_slopes_.size() > size_t{2} * kGrid * kWindowWidth;
  if (!apart) read_slopes(left, first, y, left_slopes_);
  for (int column = 0; column < kGrid; ++column) {
    const int offset = columns_[column] - first;
    if (apart) read_slopes(left, columns_[column], y, {&left_slopes_[offset], kWindowWidth});
    add_differences(&left_slopes_[offset], &right_slopes_[offset], &costs_[size_t{1} * (row * kGrid + column) * count_],
                    count_);
  }
}

void StereoMatcher::add_path(int cell, int step) {
  // Each has a place before and after it that is never the best.
  int16_t* last = &paths_[1];
  int16_t* path = &paths_[count_ + 2];
  std::fill_n(last, count_, 0);
  int16_t lowest = 0;
  for (int done = 0; done < kGrid; ++done, cell += step) {
    const size_t at = size_t{1} * cell * count_;
    lowest = extend_path(last, lowest, &costs_[at], path, &sums_[at], count_);
    std::swap(last, path);
  }
}

StereoMatcher::Choice StereoMatcher::choose(int cell, int frame_width) const {
  constexpr double kClear = 0.7;  // The most that the best cost may be of the mean cost.
  const int16_t* sums = &sums_[size_t{1} * cell * count_];
  const uint8_t* costs = &costs_[size_t{1} * cell * count_];
  // With its place in the low bits, the least sum tells where it is.
  constexpr int kPlaceBits = 16;
  int least = INT32_MAX;
  for (int k = 0; k < count_; ++k) least = std::min(least, sums[k] << kPlaceBits | k);
  const int best = least & ((1 << kPlaceBits) - 1);
  int16_t rival = INT16_MAX;
  int total = 0;
  for (int16_t k = 0; k < static_cast<int16_t>(count_); ++k) {
    const bool beside = static_cast<uint16_t>(k - best + 1) <= 2;
    rival = std::min<int16_t>(rival, sums[k] | (beside ? INT16_MAX : 0));
    total += costs[k];
  }
  const int x = columns_[cell % kGrid] - (most_ - best);
  const bool inside = best > 0 && best < count_ - 1 && x >= 0 && x + kWindowWidth <= frame_width;
  if (!inside) return {.sum = rival, .rival = rival};
  if (costs[best] * count_ >= kClear * total) return {.sum = sums[best], .rival = rival};
  // Around their minimum, absolute differences form a V.
  const double before = costs[best - 1];
  const double after = costs[best + 1];
  const double shift = (before - after) / (2 * std::max(std::max(before, after) - costs[best], 1.0));
  return {most_ - best - std::clamp(shift, -0.7, 0.7), sums[best], rival};
}

TERCEL_WIDEST_VECTORS
std::optional<Disparity> StereoMatcher::match(const Eye& left, const Eye& right, const Rect& box, int least, int most) {
  count_ = (most - least + 2 + kVector) / kVector * kVector;
  most_ = least - 2 + count_;
  const auto window_start = [](float start, float size, int cell, int window) {
    return static_cast<int>(std::lround(start + size * (cell + 0.5) / kGrid - window / 2.0));
  };
  for (int column = 0; column < kGrid; ++column)
    columns_[column] = window_start(box.left, box.width, column, kWindowWidth);
  left_slopes_.resize(columns_.back() - columns_.front() + kWindowWidth);
  right_slopes_.resize(left_slopes_.size() + count_);
  costs_.assign(size_t{kCells} * count_, 0);
  for (int row = 0; row < kGrid; ++row) {
    const int top = window_start(box.top, box.height, row, kWindowHeight);
    for (int y = top; y < top + kWindowHeight; ++y) add_costs(left, right, row, y);
  }

  sums_.assign(costs_.size(), 0);
  paths_.assign(size_t{2} * count_ + 3, INT16_MAX / 2);
  for (int line = 0; line < kGrid; ++line) {
    add_path(line * kGrid, 1);
    add_path(line * kGrid + kGrid - 1, -1);
    add_path(line, kGrid);
    add_path(line + kCells - kGrid, -kGrid);
  }

  std::array<double, kCells> found{};
  int count = 0;
  int sums = 0;
  int rivals = 0;
  for (int cell = 0; cell < kCells; ++cell) {
    const Choice choice = choose(cell, right.image.width);
    if (choice.disparity) found[count++] = *choice.disparity;
    sums += choice.sum;
    rivals += choice.rival;
  }
  // In unrelated pictures each cell has a best match too, but it hardly beats the next.
  constexpr double kUnique = 0.83;
  if (count < kCells / 5 || sums >= kUnique * rivals) return std::nullopt;
  std::sort(found.begin(), found.begin() + count);
  // A median's rank is uncertain by half the root of the count. So a box that is half near and half far says so.
  const auto ranks = static_cast<int>(std::ceil(std::sqrt(count) / 2));
  return Disparity{(found[(count - 1) / 2] + found[count / 2]) / 2,
                   (found[count / 2 + ranks] - found[(count - 1) / 2 - ranks]) / 2};
}

}  // namespace tercel::perception
