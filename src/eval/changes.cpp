#include "eval/changes.hpp"

#include <algorithm>

#include "eval/overlap.hpp"

namespace tercel::eval {

std::vector<Change> only_in(std::vector<Prediction> one, std::vector<Prediction> other, double threshold) {
  for (std::vector<Prediction>* side : {&one, &other})
    std::ranges::stable_sort(*side, std::greater(), &Prediction::score);
  std::vector<Change> changes;
  for (const Prediction& found : one) {
    if (found.score < threshold) break;
    const auto twin = std::ranges::find_if(other, [&](const Prediction& candidate) {
      return candidate.category == found.category && overlap(found.box, {.box = candidate.box}) >= 0.5;
    });
    if (twin == other.end() || twin->score < threshold)
      changes.push_back({found, twin != other.end() ? twin->score : 0});
    if (twin != other.end()) other.erase(twin);
  }
  return changes;
}

}  // namespace tercel::eval
