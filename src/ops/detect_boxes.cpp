#include "ops/detect_boxes.hpp"

#include <algorithm>

#include "ops/support.hpp"

namespace tercel {
namespace {

constexpr int64_t kFoundBoxFields = sizeof(FoundBox) / sizeof(float);

void check_head(const HeadCoding& head, const TensorType& input) {
  expect_rank(input, 4);
  const int64_t fields = input.shape[3];
  const bool uses_anchors = head.coding == BoxCoding::GridExp || head.coding == BoxCoding::GridSquared;
  if (input.type != DataType::Float32 || (uses_anchors && input.shape[0] > HeadCoding::kMaxAnchors) ||
      head.classes < 1 || std::min(head.box_column, head.score_column) < 0 ||
      std::max({head.box_column + 3, head.objectness_column, head.score_column + head.classes - 1,
                head.label_column}) >= fields) {
    fail("a head of {} classes does not fit {}", head.classes, to_string(input));
  }
}

/// In the network's pixels, and in the order that breaks ties.
std::vector<FoundBox> find_candidates(const std::vector<HeadCoding>& heads, const Evaluation& evaluation) {
  std::vector<FoundBox> candidates;
  int number = 0;
  for (size_t h = 0; h < heads.size(); ++h) {
    const HeadCoding& head = heads[h];
    const Shape& shape = evaluation.inputs[h].shape();
    const auto* fields = evaluation.inputs[h].data<float>();
    const auto field = [&](int column) { return fields[column]; };
    for_each_index({shape[0], shape[1], shape[2]}, [&](const auto& at) {
      head.for_each_candidate(field, evaluation.frame.threshold, [&](int c, float score) {
        const Box box = head.box(field, static_cast<int>(at[0]), static_cast<int>(at[1]), static_cast<int>(at[2]));
        candidates.push_back({box, score, head.label(field, c), static_cast<float>(number)});
      });
      fields += shape[3];
      ++number;
    });
  }
  return candidates;
}

}  // namespace

std::string DetectBoxes::attributes() const {
  return fmt::format("{} head(s), at most {} boxes", heads.size(), selection.capacity);
}

Types DetectBoxes::infer(const Types& inputs) const {
  expect_count(inputs, heads.size());
  for (size_t h = 0; h < heads.size(); ++h) check_head(heads[h], inputs[h]);
  require(selection.capacity > 0, "there must be room for at least one box");
  return {{DataType::Float32, {selection.capacity, kFoundBoxFields}}, {DataType::Int32, {1}}};
}

void DetectBoxes::evaluate(const Evaluation& evaluation) const {
  const Frame& frame = evaluation.frame;
  const Placement place = selection.canvas.place(frame.image);
  std::vector<FoundBox> candidates = find_candidates(heads, evaluation);
  std::ranges::stable_sort(candidates, std::greater{}, &FoundBox::score);

  std::vector<FoundBox> kept;
  for (const FoundBox& candidate : candidates) {
    if (std::ssize(kept) == selection.capacity) break;
    const bool suppressed = std::ranges::any_of(kept, [&](const FoundBox& better) {
      return better.label == candidate.label && selection.suppresses(better.box, candidate.box, frame.iou, place);
    });
    if (!suppressed) kept.push_back(candidate);
  }
  for (FoundBox& found : kept) found.box = selection.to_frame(found.box, frame.image, place);
  std::ranges::copy(kept, evaluation.outputs[0].data<FoundBox>());
  *evaluation.outputs[1].data<int32_t>() = static_cast<int32_t>(kept.size());
}

}  // namespace tercel
