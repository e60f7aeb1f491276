// The layers' errors are nearly independent, so their squares add up. That makes the fragile layers a matter of
// bisection: a run of layers is split by trying one half, and the other half has the rest of its error.

#include "quantise/sensitivity.hpp"

#include <algorithm>
#include <numeric>

namespace tercel::quantise {
namespace {

/// An error of a hundredth of the answer's deviation changes no accuracy that can be measured.
constexpr double kHarmless = 1e-4;
/// What a layer must be to blame for: this share of the error, and this multiple of its share of the cost.
constexpr double kLeastShare = 0.01;
constexpr double kLeastExcess = 2;

struct Run {
  size_t first = 0;
  size_t end = 0;
  double error = 0;
};

}  // namespace

std::vector<bool> choose_layers(std::span<const int64_t> costs, int64_t allowance, int trials, const Trial& trial) {
  const auto cost_of = [&](const Run& run) { return std::reduce(costs.begin() + run.first, costs.begin() + run.end); };
  const auto measured = [&](size_t first, size_t end) {
    std::vector<bool> chosen(costs.size());
    std::fill(chosen.begin() + first, chosen.begin() + end, true);
    return Run{first, end, trial(chosen)};
  };
  const Run all = measured(0, costs.size());
  std::vector<Run> runs{all};
  while (--trials > 0 && all.error > kHarmless) {
    const auto to_split = std::ranges::max_element(runs, {}, [](const Run& run) { return run.end - run.first > 1 ? run.error : 0; });
    const Run whole = *to_split;
    if (whole.end - whole.first == 1 || whole.error < kLeastShare * all.error) break;
    const Run half = *to_split = measured(whole.first, std::midpoint(whole.first, whole.end));
    runs.push_back({half.end, whole.end, std::max(whole.error - half.error, 0.0)});
  }

  const auto harm = [&](const Run& run) { return run.error / static_cast<double>(cost_of(run)); };
  std::ranges::stable_sort(runs, std::greater(), harm);
  std::vector<bool> chosen(costs.size(), true);
  double left = all.error;
  for (const Run& run : runs) {
    if (left <= kHarmless || harm(run) < kLeastExcess * harm(all)) break;
    if (run.error < kLeastShare * all.error || cost_of(run) > allowance) continue;
    std::fill(chosen.begin() + run.first, chosen.begin() + run.end, false);
    allowance -= cost_of(run);
    left -= run.error;
  }
  return chosen;
}

}  // namespace tercel::quantise
