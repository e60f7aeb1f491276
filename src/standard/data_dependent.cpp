// Operators whose outputs' shapes depend on their inputs' elements. They compute constants.

#include <algorithm>
#include <numeric>

#include "base/numbers.hpp"
#include "ops/box_math.hpp"
#include "standard/registry.hpp"

namespace tercel::standard {
namespace {

std::vector<uint8_t> truths(const Tensor& tensor) { return values_of<uint8_t>(convert(tensor, DataType::Bool)); }

Results non_zero(const Call& call) {
  const std::vector<uint8_t> set = truths(call.value(0));
  Integers found;
  int64_t count = 0;
  auto element = set.begin();
  for_each_index(call[0].shape(), [&](const auto& index) {
    if (*element++ == 0) return;
    found.insert(found.end(), index.begin(), index.end());
    ++count;
  });
  return call.constant(found).reshape({count, std::ssize(call[0].shape())}).transpose({1, 0});
}

/// The first input and the node's axis; without an axis, the input flattened.
std::pair<Expr, size_t> along_optional_axis(const Call& call) {
  if (call.has("axis")) return {call[0], call.axis(0)};
  return {call[0].reshape({call[0]->size()}), 0};
}

Results compress(const Call& call) {
  const auto [x, axis] = along_optional_axis(call);
  const std::vector<uint8_t> keep = truths(call.value(1));
  Integers kept;
  for (int64_t i = 0; i < std::ssize(keep); ++i) {
    if (keep[i] != 0) kept.push_back(i);
  }
  return x.gather(axis, call.constant(kept));
}

/// For each distinct row, in ascending order, all the places where it stands.
template <typename T>
std::vector<Integers> group_rows(const Tensor& rows) {
  const std::vector<T> values = values_of<T>(rows);
  const int64_t width = extent(rows.shape(), 1, rows.shape().size());
  const auto before = [](std::span<const T> a, std::span<const T> b) {
    return std::ranges::lexicographical_compare(a, b,
                                                [](T x, T y) { return x < y || (!std::isnan(x) && std::isnan(y)); });
  };
  std::map<std::span<const T>, Integers, decltype(before)> places;
  for (int64_t row = 0; row < rows.shape()[0]; ++row)
    places[{values.data() + row * width, static_cast<size_t>(width)}].push_back(row);
  std::vector<Integers> groups;
  groups.reserve(places.size());
  for (auto& entry : places) groups.push_back(std::move(entry.second));
  return groups;
}

Results unique(const Call& call) {
  const DataType type = call.value(0).type();
  const auto [x, axis] = along_optional_axis(call);
  const auto group = is_float(type)      ? group_rows<double>
                     : is_unsigned(type) ? group_rows<uint64_t>
                                         : group_rows<int64_t>;
  std::vector<Integers> groups = group(*x.move_axis(axis, 0)->constant);
  if (!call.flag("sorted", true)) std::ranges::sort(groups);
  Integers firsts;
  Integers counts;
  Integers inverse(x.shape()[axis]);
  for (const Integers& places : groups) {
    for (const int64_t place : places) inverse[place] = std::ssize(firsts);
    firsts.push_back(places.front());
    counts.push_back(std::ssize(places));
  }
  return {x.gather(axis, call.constant(firsts)), call.constant(firsts), call.constant(inverse), call.constant(counts)};
}

Box box_at(const float* t, bool centred) {
  if (centred) return {t[0] - t[2] / 2, t[1] - t[3] / 2, t[0] + t[2] / 2, t[1] + t[3] / 2};
  return {std::min(t[1], t[3]), std::min(t[0], t[2]), std::max(t[1], t[3]), std::max(t[0], t[2])};
}

Results non_max_suppression(const Call& call) {
  const Tensor boxes = convert(call.value(0), DataType::Float32);
  const Tensor scores = convert(call.value(1), DataType::Float32);
  const int64_t count = call[1].dim(2);
  const int64_t classes = call[1].dim(1);
  require(boxes.shape() == Shape{call[1].dim(0), count, 4} && call[1].rank() == 3,
          "the boxes {} do not fit the scores {}", to_string(boxes.shape()), to_string(scores.shape()));
  const int64_t most = call.has(2) ? call.integer_in(2) : 0;
  const auto iou = static_cast<float>(call.has(3) ? call.real_in(3) : 0);
  const double threshold = call.has(4) ? call.real_in(4) : -HUGE_VAL;
  const bool centred = call.flag("center_point_box");

  Integers selected;
  for (int64_t list = 0; list < call[1].dim(0) * classes; ++list) {
    const float* score = scores.data<float>() + list * count;
    Integers candidates;
    for (int64_t i = 0; i < count; ++i) {
      if (score[i] > threshold) candidates.push_back(i);
    }
    std::ranges::stable_sort(candidates, std::greater{}, [&](int64_t i) { return score[i]; });
    std::vector<Box> kept;
    for (const int64_t i : candidates) {
      if (std::ssize(kept) >= most) break;
      const Box box = box_at(boxes.data<float>() + (list / classes * count + i) * 4, centred);
      if (std::ranges::any_of(kept, [&](const Box& better) { return BoxSelection{}.suppresses(better, box, iou, {}); }))
        continue;
      kept.push_back(box);
      selected.insert(selected.end(), {list / classes, list % classes, i});
    }
  }
  return call.constant(selected).reshape({std::ssize(selected) / 3, 3});
}

}  // namespace

void define_data_dependent(Registry& registry) {
  registry["NonZero"] = {non_zero, true};
  registry["Compress"] = {compress, true};
  registry["Unique"] = {unique, true};
  registry["NonMaxSuppression"] = {non_max_suppression, true};
}

}  // namespace tercel::standard
