// The layers' errors are nearly independent, so their squares add up. That makes the fragile layers a matter of
// bisection: a run of layers is split by trying one half, and the other half has the rest of its error.

#include "quantise/sensitivity.hpp"

#include <algorithm>
#include <numeric>

namespace tercel::quantise {
namespace {

/// An error of a hundredth of the answer's deviation changes no accuracy that can be measured.
constexpr double kHarmless = 1e-4;
/// What a layer must be to blame for: this share of the error, and this multiple of its share of the time.
constexpr double kLeastShare = 0.02;
constexpr double kLeastExcess = 4;

class Search {
 public:
  Search(std::span<const LayerCost> costs, int64_t allowance, int trials, const Trial& trial)
      : costs_(costs), allowance_(allowance), trials_(trials), trial_(trial), chosen_(costs.size(), true) {}

  /// One very fragile layer drowns the others' errors, so the search goes round again without it.
  std::vector<bool> run() && {
    for (bool again = true; again && trials_ > 1;) {
      const Run all = measured(0, costs_.size());
      again = all.error > kHarmless && spare_worst(all, bisect(all)) > 0.75 * all.error;
    }
    return std::move(chosen_);
  }

 private:
  struct Run {
    size_t first = 0;
    size_t end = 0;
    double error = 0;
  };

  Run measured(size_t first, size_t end) {
    std::vector<bool> tried(costs_.size());
    std::copy(chosen_.begin() + first, chosen_.begin() + end, tried.begin() + first);
    --trials_;
    return {first, end, trial_(tried)};
  }

  [[nodiscard]] int64_t cost_of(const Run& run, int64_t LayerCost::* kind = &LayerCost::multiplications) const {
    int64_t cost = 0;
    for (size_t layer = run.first; layer < run.end; ++layer) cost += chosen_[layer] ? costs_[layer].*kind : 0;
    return cost;
  }

  std::vector<Run> bisect(const Run& all) {
    const auto splittable_error = [](const Run& run) { return run.end - run.first > 1 ? run.error : 0; };
    std::vector<Run> runs{all};
    while (trials_ > 0) {
      const auto worst = std::ranges::max_element(runs, {}, splittable_error);
      const Run whole = *worst;
      if (splittable_error(whole) < kLeastShare * all.error) break;
      const Run half = *worst = measured(whole.first, std::midpoint(whole.first, whole.end));
      runs.push_back({half.end, whole.end, std::max(whole.error - half.error, 0.0)});
      if (std::ranges::any_of(runs, [&](const Run& run) { return is_dominant(run, all); })) break;
    }
    return runs;
  }

  [[nodiscard]] bool is_dominant(const Run& run, const Run& all) const {
    return run.end - run.first == 1 && run.error > 0.75 * all.error && cost_of(run) <= allowance_;
  }

  /// Returns the error that it expects to have removed.
  double spare_worst(const Run& all, std::vector<Run> runs) {
    const auto harm = [&](const Run& run) {
      return run.error / static_cast<double>(std::max<int64_t>(cost_of(run, &LayerCost::time), 1));
    };
    const double least_harm = kLeastExcess * harm(all);
    if (const auto dominant = std::ranges::find_if(runs, [&](const Run& run) { return is_dominant(run, all); });
        dominant != runs.end())
      runs = {*dominant};
    std::ranges::stable_sort(runs, std::greater(), harm);
    double removed = 0;
    for (const Run& run : runs) {
      if (all.error - removed <= kHarmless || harm(run) < least_harm) break;
      if (run.error < kLeastShare * all.error || cost_of(run) == 0 || cost_of(run) > allowance_) continue;
      allowance_ -= cost_of(run);
      removed += run.error;
      std::fill(chosen_.begin() + run.first, chosen_.begin() + run.end, false);
    }
    return removed;
  }

  std::span<const LayerCost> costs_;
  int64_t allowance_;
  int trials_;
  const Trial& trial_;
  std::vector<bool> chosen_;
};

}  // namespace

std::vector<bool> choose_layers(std::span<const LayerCost> costs, int64_t allowance, int trials, const Trial& trial) {
  return Search(costs, allowance, trials, trial).run();
}

}  // namespace tercel::quantise
