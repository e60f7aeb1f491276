#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "report/document.hpp"

namespace tercel::eval {

struct Counts {
  int64_t true_positives = 0;
  int64_t false_positives = 0;
  int64_t false_negatives = 0;

  [[nodiscard]] double precision() const { return share(true_positives, false_positives); }
  [[nodiscard]] double recall() const { return share(true_positives, false_negatives); }
  [[nodiscard]] double f1() const { return share(2 * true_positives, false_positives + false_negatives); }

  static inline const std::vector<std::string> kColumns{"precision", "recall", "f1", "tp", "fp", "fn"};
  [[nodiscard]] std::vector<report::Cell> cells() const {
    return {precision(), recall(), f1(), true_positives, false_positives, false_negatives};
  }

 private:
  static double share(int64_t part, int64_t rest) {
    return static_cast<double>(part) / static_cast<double>(part + rest);
  }
};

/// How often each (true, predicted) pair of categories came up. One past the last category is the background.
using Confusion = std::map<std::pair<int, int>, int64_t>;

inline report::Table confusion_table(const Confusion& confusion, const std::vector<std::string>& names) {
  const auto name = [&](int category) { return category < std::ssize(names) ? names[category] : "(background)"; };
  report::Table table{"confusion", {"truth", "predicted", "count"}, {}, report::Table::Form::Matrix};
  for (const auto& [pair, count] : confusion) table.rows.push_back({name(pair.first), name(pair.second), count});
  return table;
}

}  // namespace tercel::eval
