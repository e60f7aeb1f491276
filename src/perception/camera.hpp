#pragma once

#include <memory>
#include <optional>

#include "perception/feed.hpp"

namespace tercel::perception {

/// What a camera shows at one moment.
struct Sight {
  Shot shot;
  ImageView left;  ///< These lie in the shots' images.
  ImageView right;
  std::optional<media::Image> right_image;
  bool unpaired = false;
  bool live = false;
  double frame_rate = 0;
};

/// Pairs the frames of a camera's one or two feeds, and tells when there are none.
/// Its functions but start() and request_stop() need the inbox's mutex.
class Camera {
 public:
  /// `left` has the options for both feeds. While there is no picture, it says so once in `budget` seconds.
  Camera(const LoopCamera& setup, Feed::Options left, double budget, Inbox& inbox, Journal& journal);

  void start();
  void request_stop();

  /// Never waits. Throws if a source is of no use at all.
  std::optional<Sight> poll();

  [[nodiscard]] bool has_ended() const { return left_.state.ended && left_.state.shots.empty(); }
  [[nodiscard]] bool is_live() const { return left_.state.live; }
  [[nodiscard]] const std::string& source() const { return left_.name(); }
  /// Adds its counts.
  void report(Health& health) const;

 private:
  bool find_partner(const Shot& shot, Sight& sight);
  void set_views(Sight& sight) const;
  std::optional<Sight> silence();
  void begin_outage(Outage outage, std::string cause);

  Feed left_;
  std::unique_ptr<Feed> right_;
  bool side_by_side_;
  double skew_;
  Clock::duration timeout_;
  Clock::duration budget_;
  Inbox& inbox_;
  Journal& journal_;

  bool started_ = false;  // Whether there has been a picture.
  Clock::time_point heard_;
  Clock::time_point told_;
  std::optional<Clock::time_point> pairing_since_;
  std::optional<Shot> outage_;
  double time_ = 0;
  int64_t outages_ = 0;
  int64_t unpaired_ = 0;
};

}  // namespace tercel::perception
