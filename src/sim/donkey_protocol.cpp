#include "sim/donkey_protocol.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <nlohmann/json.hpp>

#include "base/fail.hpp"
#include "media/decoders.hpp"

namespace tercel::sim::donkey {
namespace {

using Json = nlohmann::json;

/// No message has a list of numbers, so a comma between digits is a decimal one.
std::string with_decimal_points(std::string_view line) {
  std::string text(line);
  const auto is_digit = [&](size_t at) { return std::isdigit(static_cast<unsigned char>(text[at])) != 0; };
  for (size_t at = 1; at + 1 < text.size(); ++at) {
    if (text[at] == ',' && is_digit(at - 1) && is_digit(at + 1)) text[at] = '.';
  }
  return text;
}

std::string text_in(const Json& value) { return value.is_string() ? value.get<std::string>() : ""; }

double number_in(const Json& value) {
  if (value.is_number()) return value.get<double>();
  const std::string text = text_in(value);
  double number = NAN;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

std::string line_of(const Json& message) { return message.dump() + '\n'; }

}  // namespace

Message parse(std::string_view line) {
  Json json = Json::parse(with_decimal_points(line), nullptr, /*allow_exceptions=*/false);
  if (!json.is_object()) return {};
  Message message{.type = text_in(json["msg_type"]),
                  .starting_line = number_in(json["starting_line_index"]),
                  .image = text_in(json["image"]),
                  .hit = text_in(json["hit"]),
                  .cross_track_error = number_in(json["cte"]),
                  .speed = number_in(json["speed"]),
                  .position = {number_in(json["pos_x"]), number_in(json["pos_z"])}};
  if (message.hit == "none" || message.hit == "None") message.hit.clear();
  for (const Json& name : json["scene_names"]) message.scene_names.push_back(text_in(name));
  return message;
}

media::Image decode_image(std::string_view base64) {
  constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::vector<uint8_t> bytes;
  uint32_t bits = 0;
  int count = 0;
  for (const char digit : base64.substr(0, base64.find('='))) {
    const size_t value = kDigits.find(digit);
    if (value == std::string_view::npos) fail("the picture is not in base64");
    bits = bits << 6 | static_cast<uint32_t>(value);
    count += 6;
    if (count >= 8) bytes.push_back(static_cast<uint8_t>(bits >> (count -= 8)));
  }
  require(!bytes.empty(), "the telemetry has no picture");
  return bytes.front() == 0x89 ? media::decode_png(bytes) : media::decode_jpeg(bytes);
}

std::string get_scene_names() { return line_of({{"msg_type", "get_scene_names"}}); }

std::string load_scene(const std::string& name) { return line_of({{"msg_type", "load_scene"}, {"scene_name", name}}); }

std::string control(Controls controls, bool brake) {
  return line_of({{"msg_type", "control"},
                  {"steering", fmt::format("{:.5f}", controls.steering)},
                  {"throttle", fmt::format("{:.5f}", controls.throttle)},
                  {"brake", brake ? "1.0" : "0.0"}});
}

}  // namespace tercel::sim::donkey
