#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <stop_token>
#include <string>

#include "media/image.hpp"
#include "tercel/error.hpp"

namespace tercel::media {

inline constexpr double kUsualFrameRate = 30;

struct Picture {
  std::optional<Image> image;
  std::string damage;          ///< Why there is no image. Good pictures may follow.
  std::optional<double> time;  ///< In seconds, on the source's own clock.
  /// When the camera took it if the source tells, or else when its bytes arrived.
  std::chrono::steady_clock::time_point captured = std::chrono::steady_clock::now();
};

class VideoReader {
 public:
  virtual ~VideoReader() = default;
  /// Empty at the end. Throws if the source fails.
  virtual std::optional<Picture> next() = 0;
  /// As the source states them; zero if it does not.
  [[nodiscard]] virtual double frame_rate() const { return 0; }
  [[nodiscard]] virtual int64_t frame_count() const { return 0; }
  /// Whether its pictures come at their own pace, wanted or not.
  [[nodiscard]] virtual bool is_live() const { return false; }
};

struct ReadOptions {
  std::stop_token stop;  ///< Ends any wait for the source.
  /// How long a live source may stay silent. Opening one may take kTimeToOpen more.
  std::chrono::milliseconds patience{30'000};
  std::optional<bool> live;  ///< By default, what the source says of itself.

  static constexpr std::chrono::seconds kTimeToOpen{5};
};

/// A live source has been silent for too long.
class Stalled : public Error {
 public:
  Stalled() : Error("it sends no picture") {}
};

/// A failure that trying again will not mend, such as a pipeline that does not parse.
class UnusableSource : public Error {
 public:
  using Error::Error;
};

}  // namespace tercel::media
