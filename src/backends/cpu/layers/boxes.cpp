// Decoding and suppression of boxes: all threads collect the candidates, and one takes them from a heap.

#include <atomic>
#include <tuple>

#include "backends/cpu/layers/layer.hpp"
#include "ops/detect_boxes.hpp"

namespace tercel::cpu {
namespace {

class BoxesLayer final : public Layer {
 public:
  static OperandLayouts layouts(const Node& /*node*/) { return {{Layout::Any}, Layout::RowMajor}; }

  BoxesLayer(const DetectBoxes& op, const Site& site)
      : kernels_(site.kernels()), selection_(op.selection), found_(site.step.writes[0]), count_(site.step.writes[1]) {
    site.step.kernel = "decode and suppress";
    int64_t boxes = 0;
    for (size_t index = 0; index < op.heads.size(); ++index) {
      const View& view = site.step.reads[index];
      heads_.push_back({op.heads[index], view, Place(view), boxes});
      for (int64_t row = 0; row < view.shape[0] * view.shape[1]; ++row) {
        for (int64_t column = 0; column < view.shape[2]; column += kRunLength) {
          runs_.push_back({index, boxes + row * view.shape[2] + column, std::min(kRunLength, view.shape[2] - column)});
        }
      }
      const int64_t own = view.shape[0] * view.shape[1] * view.shape[2];
      site.step.scratch_bytes += own * op.heads[index].classes * sizeof(Candidate);
      boxes += own;
    }
  }

  [[nodiscard]] size_t scratch_bytes() const override { return kRunLength * sizeof(float); }

  void run(const Call& call) const override {
    auto* const candidates = reinterpret_cast<Candidate*>(call.shared_scratch);
    std::atomic<size_t> count = 0;
    call.workers.share(std::ssize(runs_), kRunLength * kernels_.lanes, [&](Range range, float* scratch) {
      for (int64_t index = range.begin; index < range.end; ++index) {
        collect(call, runs_[index], scratch, [&](const Candidate& candidate) { candidates[count++] = candidate; });
      }
    });
    *call.at<int32_t>(count_) = select(call, {candidates, count.load()});
  }

 private:
  static constexpr int64_t kRunLength = 256;

  struct Head {
    HeadCoding coding;
    Strided layout;
    Place place;
    int64_t first_box;

    struct Cell {
      const float* fields;
      int64_t field_stride;
      int anchor, row, column;
      float operator()(int field) const { return fields[field * field_stride]; }
    };
    [[nodiscard]] Cell cell(const Call& call, int64_t box) const {
      const auto [line, column] = std::div(box - first_box, layout.shape[2]);
      const auto [anchor, row] = std::div(line, layout.shape[1]);
      return {call.at(place) + anchor * layout.strides[0] + row * layout.strides[1] + column * layout.strides[2],
              layout.strides[3], static_cast<int>(anchor), static_cast<int>(row), static_cast<int>(column)};
    }
  };
  /// Neighbouring boxes in one row of a head.
  struct Run {
    size_t head;
    int64_t first_box;
    int64_t boxes;
  };
  struct Candidate {
    float score;
    int32_t box;
    int32_t class_index;
  };

  template <typename Add>
  void collect(const Call& call, const Run& run, float* peaks, const Add& add) const {
    const Head& head = heads_[run.head];
    Head::Cell cell = head.cell(call, run.first_box);
    const int64_t box_stride = head.layout.strides[2];
    const float threshold = call.frame.threshold;

    // Without an objectness to dismiss most boxes, their best raw scores do it, found a vector at a time.
    const HeadCoding& coding = head.coding;
    const bool screened = coding.objectness_column < 0 && coding.class_squash != Squash::Softmax &&
                          (box_stride == 1 || cell.field_stride == 1);
    const float* const scores = cell.fields + coding.score_column * cell.field_stride;
    if (screened && cell.field_stride == 1) {
      kernels_.fold_rows({BinaryKind::Max, 1, scores, box_stride, run.boxes, coding.classes, peaks});
    } else if (screened) {
      kernels_.fold_columns({BinaryKind::Max, 1, scores, cell.field_stride, coding.classes, run.boxes, peaks});
    }
    for (int64_t i = 0; i < run.boxes; ++i, cell.fields += box_stride) {
      if (screened && (coding.class_squash == Squash::Sigmoid ? sigmoid(peaks[i]) : peaks[i]) <= threshold) continue;
      coding.for_each_candidate(cell, threshold, [&](int class_index, float score) {
        add({score, static_cast<int32_t>(run.first_box + i), class_index});
      });
    }
  }

  /// The order is total, so the result does not depend on which thread found what.
  [[nodiscard]] int32_t select(const Call& call, std::span<Candidate> heap) const {
    const auto comes_later = [](const Candidate& a, const Candidate& b) {
      return std::tie(a.score, b.box, b.class_index) < std::tie(b.score, a.box, a.class_index);
    };
    const Placement place = selection_.canvas.place(call.frame.image);
    auto* const found = call.at<FoundBox>(found_);
    int32_t count = 0;
    std::make_heap(heap.begin(), heap.end(), comes_later);
    for (; !heap.empty() && count < selection_.capacity; heap = heap.first(heap.size() - 1)) {
      std::pop_heap(heap.begin(), heap.end(), comes_later);
      const Candidate& best = heap.back();
      const Head& head =
          *std::find_if(heads_.rbegin(), heads_.rend(), [&](const Head& h) { return h.first_box <= best.box; });
      const Head::Cell cell = head.cell(call, best.box);
      const FoundBox box{head.coding.box(cell, cell.anchor, cell.row, cell.column), best.score,
                         head.coding.label(cell, best.class_index), static_cast<float>(best.box)};
      const auto suppresses = [&](const FoundBox& kept) {
        return kept.label == box.label && selection_.suppresses(kept.box, box.box, call.frame.iou, place);
      };
      if (std::none_of(found, found + count, suppresses)) found[count++] = box;
    }
    for (FoundBox& box : std::span(found, count)) box.box = selection_.to_frame(box.box, call.frame.image, place);
    return count;
  }

  const Kernels& kernels_;
  BoxSelection selection_;
  Place found_;
  Place count_;
  std::vector<Head> heads_;
  std::vector<Run> runs_;
};

}  // namespace

const LayerKind kBoxesLayer = layer_kind<DetectBoxes, BoxesLayer>();

}  // namespace tercel::cpu
