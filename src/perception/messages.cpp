#include "perception/messages.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <iterator>

#include "report/document.hpp"

namespace tercel {
namespace {

using report::json_string;

template <typename... Args>
void append(std::string& text, fmt::format_string<Args...> format, Args&&... args) {
  fmt::format_to(std::back_inserter(text), format, std::forward<Args>(args)...);
}

/// The shortest form of a rounded number is written several times as fast as a fixed number of digits.
double rounded(double number, double scale = 100) { return std::round(number * scale) / scale + 0.0; }

template <typename Number>
void append_or_null(std::string& text, std::string_view key, const std::optional<Number>& value) {
  value ? append(text, R"(,"{}":{})", key, rounded(*value, 1e3)) : append(text, R"(,"{}":null)", key);
}

void append_object(std::string& text, const Track& track) {
  const auto& [left, top, width, height] = track.box;
  append(text, R"({{"id":{},"class":{},"label":{},"score":{},"box":[{},{},{},{}],)", track.id, track.class_id,
         json_string(track.label), track.score, rounded(left), rounded(top), rounded(width), rounded(height));
  append(text, R"("velocity":[{},{}],"coasting":{})", rounded(track.velocity_x), rounded(track.velocity_y),
         track.coasting);
  if (!track.model.empty()) append(text, R"(,"model":{})", json_string(track.model));
  if (const std::optional<Distance>& distance = track.distance) {
    constexpr std::array kMethods{"stereo", "size", "ground"};
    append(text, R"(,"distance":{},"distance_sigma":{},"distance_from":"{}")", rounded(distance->metres, 1e4),
           rounded(distance->sigma, 1e5), kMethods.at(std::to_underlying(distance->method)));
  } else {
    text += R"(,"distance":null,"distance_sigma":null,"distance_from":null)";
  }
  append_or_null(text, "closing_speed", track.closing_speed);
  append_or_null(text, "time_to_contact", track.time_to_contact);
  text += '}';
}

std::string_view name_of(Outage outage) {
  constexpr std::array kNames{"opening", "unavailable", "stalled", "ended", "corrupt"};
  return kNames.at(std::to_underlying(outage));
}

/// `more` is fields to add.
std::string json_line(const LoopResult& result, std::span<const Track> objects, std::string_view more) {
  std::string text = fmt::format(
      R"({{"sequence":{},"status":"{}","camera":{},"source":{},"frame":{},"time":{:.6f},"captured":{:.6f}{})",
      result.sequence, result.outage ? "no_picture" : "ok", json_string(result.camera), json_string(result.source),
      result.frame ? std::to_string(*result.frame) : "null", result.time,
      std::chrono::duration<double>(result.captured.time_since_epoch()).count(), more);
  if (result.outage) {
    append(text, R"(,"reason":"{}","cause":{},"objects":null)", name_of(*result.outage), json_string(result.cause));
  } else {
    append(text, R"(,"latency_ms":{:.3f},"late":{})", 1000 * result.latency, result.late);
    if (result.width > 0) append(text, R"(,"width":{},"height":{})", result.width, result.height);
    if (result.resized) text += R"(,"resized":true)";
    if (result.uncalibrated) text += R"(,"uncalibrated":true)";
    if (result.unpaired) text += R"(,"unpaired":true)";
    text += R"(,"objects":[)";
    for (const Track& track : objects) {
      if (&track != objects.data()) text += ',';
      append_object(text, track);
    }
    text += ']';
  }
  if (result.health != nullptr) text += R"(,"health":)" + result.health->json();
  text += "}\n";
  return text;
}

}  // namespace

std::string Health::json() const {
  std::string text =
      fmt::format(R"({{"seconds":{:.3f},"frames":{},"missed":{},"dropped":{},"corrupt":{},"unpaired":{},)"
                  R"("outages":{},"reopened":{},"unsent":{},"complete":{},"stages":{{)",
                  seconds, frames, missed, dropped, corrupt, unpaired, outages, reopened, unsent, complete);
  for (const auto& [name, median, p99, max] : stages) {
    append(text, R"("{}":{{"median_ms":{:.3f},"p99_ms":{:.3f},"max_ms":{:.3f}}},)", name, median, p99, max);
  }
  text.back() = '}';
  append(text, R"(,"cpu":{:.3f})", cpu);
  append_or_null(text, "machine_cpu", machine_cpu);
  append_or_null(text, "gpu", gpu);
  append(text, R"(,"memory_bytes":{}}})", memory_bytes);
  return text;
}

namespace perception {

std::string to_json(const LoopResult& result) { return json_line(result, result.objects, ""); }

std::vector<std::string> to_json_parts(const LoopResult& result, const std::string& whole, size_t most_bytes) {
  const size_t count = result.objects.size();
  std::vector<std::string> lines{whole};
  for (size_t parts = lines.front().size() / most_bytes + 1;; ++parts) {
    if (parts > count || std::ranges::all_of(lines, [&](const std::string& line) { return line.size() <= most_bytes; }))
      return lines;
    lines.clear();
    for (size_t part = 0; part < parts; ++part) {
      const size_t first = count * part / parts;
      lines.push_back(json_line(result, result.objects.subspan(first, count * (part + 1) / parts - first),
                                fmt::format(R"(,"part":{},"parts":{})", part, parts)));
    }
  }
}

std::string to_mot(const LoopResult& result, int64_t first_frame) {
  std::string text;
  for (const Track& track : result.objects) {
    const auto& [left, top, width, height] = track.box;
    append(text, "{},{},{},{},{},{},{},-1,-1,-1\n", first_frame + result.frame.value(), track.id, rounded(left),
           rounded(top), rounded(width), rounded(height), track.score);
  }
  return text;
}

std::string caption_of(const Track& track) {
  std::string text = fmt::format("#{} {}", track.id, report::to_text(std::string(track.label)));
  if (track.distance) append(text, " {:.1f} m", track.distance->metres);
  return text;
}

std::string to_text(const LoopResult& result) {
  std::string text = report::to_text(std::string(result.source));
  if (result.frame) append(text, ", frame {}", *result.frame);
  if (result.outage) return fmt::format("{}\n  no picture: {}\n", text, report::to_text(std::string(result.cause)));
  text += result.objects.empty() ? "\n  no objects\n" : "\n";
  for (const Track& track : result.objects) {
    const auto& [left, top, width, height] = track.box;
    append(text, "  {:<24} {:.0f}x{:.0f} at {:.0f},{:.0f}", caption_of(track), width, height, left, top);
    if (track.time_to_contact) append(text, ", contact in {:.1f} s", *track.time_to_contact);
    text += track.coasting ? ", coasting\n" : "\n";
  }
  return text;
}

std::string to_text(const Health& health) {
  const Health::Stage& latency = health.stages.back();
  std::string text =
      fmt::format("{} frames in {:.1f} s; latency {:.1f} ms, p99 {:.1f}; {} late, {} dropped", health.frames,
                  health.seconds, latency.median_ms, latency.p99_ms, health.missed, health.dropped);
  for (const auto& [count, name] : {std::pair(health.corrupt, "corrupt"),
                                    {health.unpaired, "unpaired"},
                                    {health.outages, "outages"},
                                    {health.unsent, "results unsent"}}) {
    if (count > 0) append(text, ", {} {}", count, name);
  }
  append(text, "; CPU {:.0f}%", 100 * health.cpu);
  if (health.gpu) append(text, ", GPU {:.0f}%", 100 * *health.gpu);
  return text;
}

}  // namespace perception
}  // namespace tercel
