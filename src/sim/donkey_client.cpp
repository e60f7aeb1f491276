#include "sim/donkey_client.hpp"

#include <algorithm>
#include <asio/connect.hpp>
#include <asio/io_context.hpp>
#include <asio/ip/tcp.hpp>
#include <asio/post.hpp>
#include <asio/read_until.hpp>
#include <asio/signal_set.hpp>
#include <asio/steady_timer.hpp>
#include <asio/thread_pool.hpp>
#include <asio/write.hpp>
#include <csignal>
#include <deque>
#include <optional>
#include <utility>

#include "base/fail.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "sim/car.hpp"
#include "sim/donkey_protocol.hpp"

namespace tercel::sim {
namespace {

using asio::ip::tcp;
using Clock = std::chrono::steady_clock;
using Ending = Journey::Ending;

constexpr size_t kLongestMessage = size_t{16} << 20;
/// The simulator's first frames can state any cross-track error.
constexpr double kGlitch = 16;
/// Two sightings of the starting line within this time are one crossing.
constexpr double kShortestLap = 1;

double seconds_since(Clock::time_point then) { return std::chrono::duration<double>(Clock::now() - then).count(); }

/// A standing car sees the same picture again and again. A moving one does so only if its camera has frozen, and then
/// the camera counts as frozen until the picture changes.
class FreezeDetector {
 public:
  [[nodiscard]] bool frozen() const { return frozen_; }

  void see(const donkey::Message& telemetry) {
    constexpr double kCreep = 0.1;
    constexpr double kPatience = 0.5;
    const bool fresh = telemetry.image != picture_;
    if (fresh) picture_ = telemetry.image, position_ = telemetry.position;
    const Point moved = telemetry.position - position_;
    const bool moving = (std::isnan(moved.x) ? std::abs(telemetry.speed) : std::hypot(moved.x, moved.y)) > kCreep;
    if (fresh || !moving) plausible_at_ = Clock::now();
    frozen_ = !fresh && (frozen_ || seconds_since(plausible_at_) > kPatience);
  }

 private:
  std::string picture_;
  Point position_;  ///< Where the picture was first seen.
  Clock::time_point plausible_at_;
  bool frozen_ = false;
};

/// The socket and the timers belong to one thread and the driver to another, so that a driver that hangs cannot keep
/// the throttle open.
class Client {
 public:
  Client(const Remote& remote, const Driver& driver, const Spectator& spectator)
      : remote_(remote), driver_(driver), spectator_(spectator) {}

  RemoteJourney run() {
    asio::error_code error;
    const auto addresses = tcp::resolver(io_).resolve(remote_.host, remote_.port, error);
    require(!error, "cannot find the host: {}", error.message());
    asio::async_connect(socket_, addresses, [this](asio::error_code refusal, const tcp::endpoint&) {
      require(!refusal, "cannot connect: {}; is the simulator running?", refusal.message());
      socket_.set_option(tcp::no_delay(true));
      socket_.non_blocking(true);
      read();
    });
    signals_.async_wait([this](asio::error_code, int) { end(Ending::Interrupted); });
    expect_progress();
    try {
      io_.run();
    } catch (...) {
      stop_car();
      throw;
    }
    stop_car();
    hang_up();
    require(!journey_.moments.empty(), "no picture came ({})", trouble_.empty() ? journey_.ending_name() : trouble_);
    return journey_;
  }

 private:
  struct Frame {
    media::Image image;
    Clock::time_point arrival = Clock::now();
  };

  template <typename Action>
  void after(asio::steady_timer& timer, double seconds, Action action) {
    timer.expires_after(std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(seconds)));
    timer.async_wait([&timer, action](asio::error_code cancelled) {
      // A timer that is set anew just as it runs out still calls.
      if (!cancelled && timer.expiry() <= Clock::now()) action();
    });
  }

  void expect_progress() {
    after(timeout_, remote_.timeout_seconds, [this] { end(Ending::Stalled); });
  }

  void end(Ending ending) {
    if (!io_.stopped()) journey_.ending = ending;
    io_.stop();
  }

  /// Never waits: a simulator that has let a socket's buffer fill up is not listening.
  void send(const std::string& message) {
    asio::error_code error;
    asio::write(socket_, asio::buffer(message), error);
    if (error) end(error == asio::error::would_block ? Ending::Stalled : Ending::Closed);
  }

  void stop_car() {
    if (!journey_.moments.empty()) send(donkey::control({steering_, 0}, /*brake=*/true));
    stopped_ = true;
  }

  /// Closing a socket with unread data resets the connection, and the last control could be lost with it.
  void hang_up() {
    asio::error_code error;
    socket_.shutdown(tcp::socket::shutdown_send, error);
    while (!error) socket_.read_some(asio::buffer(inbox_.assign(1 << 16, ' ')), error);
  }

  void stall(std::string_view cause) {
    if (stopped_) return;
    log::warning("{}; the throttle is at zero", cause);
    ++journey_.stalls;
    stop_car();
  }

  void read() {
    asio::async_read_until(
        socket_, asio::dynamic_buffer(inbox_, kLongestMessage), '\n', [this](asio::error_code error, size_t length) {
          require(error != asio::error::not_found, "a message is longer than {} bytes", kLongestMessage);
          if (error) return end(Ending::Closed);
          handle(donkey::parse(std::string_view(inbox_).substr(0, length)));
          inbox_.erase(0, length);
          read();
        });
  }

  void handle(const donkey::Message& message) {
    const std::string& type = message.type;
    if (type == "telemetry") return on_telemetry(message);
    if (type == "scene_selection_ready") return send(donkey::get_scene_names());
    if (type == "scene_names") return choose_scene(message.scene_names);
    if (type == "collision_with_starting_line") return on_starting_line(message.starting_line);
    if (type == "DQ" || type == "missed_checkpoint") return end(Ending::Disqualified);
    if (type.empty()) trouble_ = "the messages are not the Donkey simulator's";
  }

  void choose_scene(const std::vector<std::string>& names) {
    const auto chosen = remote_.scene.empty() ? names.begin() : std::ranges::find(names, remote_.scene);
    require(chosen != names.end(), "there is no scene `{}`; the simulator has {}", remote_.scene, join(names, ", "));
    send(donkey::load_scene(*chosen));
    if (!std::exchange(scene_asked_, true)) expect_progress();
  }

  /// A lap is from one crossing of a line to the next of the same.
  void on_starting_line(double line) {
    if (crossed_ && (std::abs(line - first_line_) > 0 || seconds_since(*crossed_) < kShortestLap)) return;
    if (crossed_ && ++journey_.laps == remote_.laps) end(Ending::Finished);
    crossed_ = Clock::now();
    first_line_ = line;
  }

  void on_telemetry(const donkey::Message& message) {
    Frame frame;
    try {
      frame.image = donkey::decode_image(message.image);
    } catch (const Error& error) {
      trouble_ = error.what();
      return;
    }
    if (journey_.moments.empty()) {
      start_ = frame.arrival;
      if (remote_.seconds > 0)
        after(finish_, remote_.seconds, [this] { end(stopped_ ? Ending::Stalled : Ending::Finished); });
    }
    const double offset = std::abs(message.cross_track_error) <= kGlitch ? message.cross_track_error : NAN;
    journey_.moments.push_back({seconds_since(start_), message.position, {NAN, offset}});
    if (!message.hit.empty()) return end(Ending::Crashed);
    if (std::abs(offset) >= kOffRoad) return end(Ending::OffRoad);
    camera_.see(message);
    if (camera_.frozen()) return stall("the camera has frozen");

    // A driver that lags skips to the present.
    while (!waiting_.empty() && seconds_since(waiting_.front().arrival) > 1 / kFrameRate) waiting_.pop_front();
    waiting_.push_back(std::move(frame));
    think();
  }

  void think() {
    if (thinking_ || waiting_.empty()) return;
    thinking_ = true;
    asio::post(thinker_, [this, frame = std::move(waiting_.front())] {
      try {
        const Controls controls = driver_(frame.image.view());
        asio::post(io_, [this, controls, arrival = frame.arrival] { obey(controls, seconds_since(arrival)); });
        if (spectator_) spectator_(frame.image, controls);
      } catch (const PilotFault&) {
        asio::post(io_, [this] { end(Ending::Fault); });
      } catch (...) {
        asio::post(io_, [error = std::current_exception()] { std::rethrow_exception(error); });
      }
    });
    waiting_.pop_front();
  }

  void obey(Controls controls, double age) {
    thinking_ = false;
    if (age < remote_.stall_seconds && !camera_.frozen()) {
      steering_ = controls.steering;
      stopped_ = false;
      send(donkey::control(controls, /*brake=*/false));
      after(watchdog_, remote_.stall_seconds, [this] { stall("there is no new frame to steer by"); });
      expect_progress();
    } else {
      stall("the pilot is too slow");
    }
    think();
  }

  const Remote& remote_;
  const Driver& driver_;
  const Spectator& spectator_;

  asio::io_context io_;
  tcp::socket socket_{io_};
  asio::signal_set signals_{io_, SIGINT, SIGTERM};
  asio::steady_timer watchdog_{io_};
  asio::steady_timer timeout_{io_};
  asio::steady_timer finish_{io_};
  std::string inbox_;
  std::string trouble_;  ///< The last thing that was wrong with a message.
  bool scene_asked_ = false;

  RemoteJourney journey_;
  Clock::time_point start_;
  std::optional<Clock::time_point> crossed_;
  double first_line_ = NAN;
  FreezeDetector camera_;
  float steering_ = 0;
  bool stopped_ = false;

  std::deque<Frame> waiting_;
  bool thinking_ = false;
  asio::thread_pool thinker_{1};  ///< Last, as it has to be joined first.
};

}  // namespace

RemoteJourney drive_remote(const Remote& remote, const Driver& driver, const Spectator& spectator) {
  return within(fmt::format("{}:{}", remote.host, remote.port),
                [&] { return Client(remote, driver, spectator).run(); });
}

}  // namespace tercel::sim
