#include <algorithm>
#include <vector>

#include "backends/fpga/shell/board.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"
#include "model/settings.hpp"

namespace tercel::fpga {

BoardOptions BoardOptions::from(const std::map<std::string, std::string>& settings,
                                std::span<const std::string_view> others) {
  BoardOptions options;
  std::vector<std::string_view> known(others.begin(), others.end());
  const auto text = [&](std::string_view key, std::string_view usual) {
    const auto found = settings.find(std::string(known.emplace_back(key)));
    return std::string(found != settings.end() ? found->second : usual);
  };
  const auto number = [&]<typename Number>(std::string_view key, Number usual, double least, double most) {
    const double value = within(key, [&] { return parse_number(text(key, fmt::format("{}", usual))); });
    require(value >= least && value <= most, "{} must be from {} to {}, not {}", key, least, most, value);
    return static_cast<Number>(value);
  };
  constexpr size_t kMebibyte = size_t{1} << 20U;
  options.design = text("fpga.design", "");
  options.buffer_bytes = number("fpga.buffer-mib", options.buffer_bytes / kMebibyte, 1, 1024) * kMebibyte;
  options.ddr_gb_per_s = number("fpga.ddr-gb-per-s", options.ddr_gb_per_s, 0.1, 100);
  options.ddr_latency = number("fpga.ddr-latency", options.ddr_latency, 1, 1000);
  options.stall_seed = number("fpga.stalls", options.stall_seed, 0, 1e9);
  options.mishap = static_cast<Mishap>(choose("fpga.mishap", text("fpga.mishap", "none"),
                                              {"none", "read-error", "write-error", "bad-descriptor", "hang"}));
  for (const auto& [key, value] : settings) {
    require(!key.starts_with("fpga.") || std::ranges::count(known, key) > 0, "there is no setting {}; choose from {}",
            key, join(known, ", "));
  }
  return options;
}

}  // namespace tercel::fpga
