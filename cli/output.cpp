#include "output.hpp"

#include <cerrno>
#include <cstdio>
#include <set>

#include "base/fail.hpp"
#include "base/log.hpp"

namespace tercel::cli {

namespace fs = std::filesystem;

void print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    fail("cannot write the results: {}", std::generic_category().message(errno));
  }
}

void print(const report::Document& document, bool json) { print(json ? to_json(document) : to_text(document)); }

void protect_inputs(const std::vector<fs::path>& outputs, const std::vector<fs::path>& inputs) {
  const auto real_path = [](const fs::path& path) {
    std::error_code unreachable;  // Reported when the file is opened.
    const fs::path real = fs::weakly_canonical(fs::absolute(path), unreachable);
    return unreachable ? path : real;
  };
  std::set<fs::path> written;
  for (const fs::path& output : outputs) {
    if (output.empty()) continue;
    require(written.insert(real_path(output)).second, "two results would be written to {}", output.string());
  }
  if (written.empty()) return;
  for (const fs::path& input : inputs) {
    require(input.empty() || !written.contains(real_path(input)),
            "the output would overwrite the input {}; choose another place", input.string());
  }
}

void make_folder(const fs::path& folder) {
  std::error_code error;
  if (!folder.empty()) fs::create_directories(folder, error);
  require(!error, "cannot make the folder {}: {}", folder.string(), error.message());
}

void Progress::advance() {
  constexpr std::chrono::seconds kInterval(3);
  ++done_;
  const Clock::time_point now = Clock::now();
  if (now - told_ < kInterval || done_ == total_) return;
  told_ = now;
  const double rate = static_cast<double>(done_) / std::chrono::duration<double>(now - start_).count();
  if (done_ > total_) return log::info("{} {}, {:.1f} a second", done_, units_, rate);
  log::info("{} of {} {}, {:.0f} s left", done_, total_, units_, static_cast<double>(total_ - done_) / rate);
}

}  // namespace tercel::cli
