#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "tercel/tensor.hpp"

namespace tercel {

using Axes = std::vector<size_t>;

/// Where the elements of a tensor lie: the one at `index` is at `offset + sum(index[i] * strides[i])`, in elements.
/// A stride may be zero or negative, and that of a dimension of size 1 means nothing.
struct Strided {
  Shape shape;
  std::vector<int64_t> strides;
  int64_t offset = 0;

  static Strided row_major(const Shape& shape);
  /// Dense, with the axes nested in `order`, outermost first; rows of the innermost are `pitch` elements apart.
  static Strided in_order(const Shape& shape, const Axes& order, int64_t pitch);

  /// Reads the same elements as a tensor of `target`, which has this rank, repeating dimensions of size 1.
  [[nodiscard]] Strided broadcast_to(const Shape& target) const;
  /// The axes from the longest stride to the shortest.
  [[nodiscard]] Axes order() const;
  [[nodiscard]] bool is_row_major() const;
  /// Whether both put every element in the same place.
  [[nodiscard]] bool addresses_like(const Strided& other) const;
};

/// 0, 1, ... rank - 1.
Axes all_axes(size_t rank);

/// Gives operands of one shape the fewest dimensions (at least one) that visit the same elements together, ordered by
/// the first operand's strides. Elementwise kernels and copies loop over the result.
void coalesce(std::span<Strided> operands);

/// Steps `index` through `shape` in row-major order; false after the last.
bool next_index(std::span<int64_t> index, std::span<const int64_t> shape);

/// Calls `visit(index)` for each index of `shape` in row-major order.
template <typename Visit>
void for_each_index(const Shape& shape, Visit&& visit) {
  if (element_count(shape) == 0) return;
  std::vector<int64_t> index(shape.size());
  for (bool more = true; more; more = next_index(index, shape)) visit(static_cast<const std::vector<int64_t>&>(index));
}

int64_t position_of(std::span<const int64_t> index, const Strided& layout);

/// The plain copy between two layouts of one shape. Running it allocates nothing.
class StridedCopy {
 public:
  StridedCopy(const Strided& source, const Strided& target, size_t element_size);
  void operator()(const std::byte* from, std::byte* to) const;

 private:
  void copy(size_t axis, const std::byte* from, std::byte* to) const;

  std::array<Strided, 2> sides_;  ///< The target, then the source.
  int64_t size_;
};

/// The same, once.
void copy_elements(const std::byte* from, const Strided& source, std::byte* to, const Strided& target,
                   size_t element_size);

/// The elements of `tensor` that `layout` addresses, as a tensor of their own.
Tensor gather_elements(const Tensor& tensor, const Strided& layout);

}  // namespace tercel
