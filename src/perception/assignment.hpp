#pragma once

#include <span>
#include <utility>
#include <vector>

namespace tercel::perception {

/// Pairs rows with columns so that the sum of the pairs' gains is greatest. Either may stay single.
///
/// This is the Hungarian method by shortest augmenting paths (Jonker and Volgenant, 1987). It sees only the pairs that
/// are allowed, so objects that are far apart cost nothing.
class Assignment {
 public:
  static constexpr int kNone = -1;

  void start(int columns);
  /// Allows a pair in the present row. The gain is above zero.
  void allow(int column, double gain) { edges_.push_back({column, -gain}); }
  void end_row();

  /// Each row's column, or kNone.
  std::span<const int> solve();

 private:
  struct Edge {
    int column;
    double cost;
  };
  struct Column {
    double potential = 0;
    int row = kNone;
    // Of the search for one row's path:
    int search = kNone;
    double distance = 0;
    int reached_from = kNone;
    bool settled = false;
  };

  void relax(int search, int row, double distance);
  void augment(int row);

  int real_columns_ = 0;
  std::vector<Edge> edges_;
  std::vector<int> row_starts_;
  std::vector<Column> columns_;
  std::vector<double> row_potentials_;
  std::vector<int> chosen_;
  std::vector<int> settled_;
  std::vector<std::pair<double, int>> frontier_;
};

}  // namespace tercel::perception
