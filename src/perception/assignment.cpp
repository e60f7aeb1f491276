#include "perception/assignment.hpp"

#include <algorithm>
#include <functional>

namespace tercel::perception {

void Assignment::start(int columns) {
  real_columns_ = columns;
  edges_.clear();
  row_starts_.assign(1, 0);
}

// A row stays single by taking a column of its own, at no cost.
void Assignment::end_row() {
  edges_.push_back({real_columns_ + static_cast<int>(row_starts_.size()) - 1, 0});
  row_starts_.push_back(static_cast<int>(edges_.size()));
}

std::span<const int> Assignment::solve() {
  const int rows = static_cast<int>(row_starts_.size()) - 1;
  columns_.assign(real_columns_ + rows, {});
  row_potentials_.assign(rows, 0);
  chosen_.assign(rows, kNone);
  for (int row = 0; row < rows; ++row) augment(row);
  std::ranges::replace_if(chosen_, [&](int column) { return column >= real_columns_; }, kNone);
  return chosen_;
}

void Assignment::relax(int search, int row, double distance) {
  for (int edge = row_starts_[row]; edge < row_starts_[row + 1]; ++edge) {
    const auto [index, cost] = edges_[edge];
    Column& column = columns_[index];
    const double further = distance + cost - row_potentials_[row] - column.potential;
    if (column.search == search && (column.settled || further >= column.distance)) continue;
    column = {column.potential, column.row, search, further, row};
    frontier_.emplace_back(further, index);
    std::ranges::push_heap(frontier_, std::greater());
  }
}

/// Dijkstra's search for a free column. The potentials keep the costs of assigned rows from falling below zero.
void Assignment::augment(int row) {
  frontier_.clear();
  settled_.clear();
  relax(row, row, 0);
  while (settled_.empty() || columns_[settled_.back()].row != kNone) {
    std::ranges::pop_heap(frontier_, std::greater());
    const int index = frontier_.back().second;
    frontier_.pop_back();
    Column& column = columns_[index];
    if (std::exchange(column.settled, true)) continue;
    settled_.push_back(index);
    if (column.row != kNone) relax(row, column.row, column.distance);
  }

  const double length = columns_[settled_.back()].distance;
  row_potentials_[row] += length;
  for (const int index : settled_) {
    Column& column = columns_[index];
    column.potential -= length - column.distance;
    if (column.row != kNone) row_potentials_[column.row] += length - column.distance;
  }
  for (int index = settled_.back(); index != kNone;) {
    Column& column = columns_[index];
    column.row = column.reached_from;
    index = std::exchange(chosen_[column.row], index);
  }
}

}  // namespace tercel::perception
