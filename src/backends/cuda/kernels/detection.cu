#include <algorithm>

#include "backends/cuda/kernels/common.cuh"
#include "backends/cuda/kernels/detection.hpp"

namespace tercel::cuda {
namespace {

struct FrameConversion {
  ImageConversion conversion;
  const Frame* frame;
  Image output;
};

TERCEL_INLINE Run converted(const FrameConversion& work, const Pixel& pixel, int /*channel*/) {
  const ImageView image = work.frame->image;
  const Placement place = work.conversion.canvas.place(image);
  return make_run([&](int channel) {
    const bool exists = channel < 3 && channel < work.output.channels;
    return exists ? work.conversion.sample(image, place, pixel.y, pixel.x, channel) : 0;
  });
}

/// A class of a box, as a number that is larger the earlier the candidate is to be taken: its score's bits, made to
/// order as the floats do, then the complement of box * classes + class.
struct Candidate {
  uint64_t key;

  static TERCEL_INLINE Candidate of(float score, uint32_t number) {
    const uint32_t bits = __float_as_uint(score + 0.0F);
    return {uint64_t{bits >> 31 ? ~bits : bits | 1U << 31} << 32 | ~number};
  }
  TERCEL_INLINE float score() const {
    const uint32_t bits = key >> 32;
    return __uint_as_float(bits >> 31 ? bits & ~(1U << 31) : ~bits);
  }
  TERCEL_INLINE uint32_t number() const { return ~static_cast<uint32_t>(key); }
};

/// The scratch memory. Candidates arrive in any order, which their keys undo.
struct CandidateList {
  uint32_t count;
  uint64_t keys[1];
};

/// One of the heads' boxes.
struct HeadBox {
  const Head* head;
  Pixel cell;

  TERCEL_INLINE HeadBox(const BoxSearch& search, int number) : head(search.heads + search.head_count - 1) {
    while (number < head->first_box) --head;
    number -= head->first_box;
    const Image& fields = head->fields;
    cell = {number / fields.width / fields.height, number / fields.width % fields.height, number % fields.width};
  }
  TERCEL_INLINE float operator()(int field) const {
    return load(head->fields.data, head->fields.half, offset_of(head->fields, cell, field));
  }
};

__global__ void clear_candidates(CandidateList* list) {
  await_predecessors();
  list->count = 0;
}

constexpr int kClassesPerThread = 8;

/// Threads along x take the boxes, and blocks along y share their classes.
__global__ void list_candidates(const __grid_constant__ BoxSearch search) {
  const HeadBox box(search, thread_number());
  await_predecessors();
  if (box.cell.image >= box.head->fields.batch) return;

  HeadCoding coding = box.head->coding;
  const bool indivisible = coding.best_class_only || coding.class_squash == Squash::Softmax;
  const int share = indivisible ? coding.classes : ceil_div(coding.classes, gridDim.y);
  const int first_class = blockIdx.y * share;
  coding.score_column += first_class;
  coding.classes = min(share, coding.classes - first_class);
  if (coding.classes <= 0) return;
  auto* list = static_cast<CandidateList*>(search.scratch);
  coding.for_each_candidate(box, search.frame->threshold, [&](int c, float score) {
    list->keys[atomicAdd(&list->count, 1)] =
        Candidate::of(score, thread_number() * search.classes + first_class + c).key;
  });
}

constexpr int kBatch = 1024;  // One block suppresses this many candidates at a time, a thread each.

struct Suppression {
  uint64_t keys[kBatch];
  Box boxes[kBatch];
  float labels[kBatch];
  uint32_t alive[2][kBatch / 32];
  uint32_t histogram[256];
  uint32_t gathered;
};

/// A bound such that between half a batch and a batch of the keys lie in [bound, below), where more than a batch lie
/// under `below`. It is found a byte at a time, from the most significant.
TERCEL_INLINE uint64_t batch_bound(const CandidateList& list, uint64_t below, Suppression& shared) {
  uint64_t prefix = 0;
  uint32_t taken = 0;
  for (int shift = 56;; shift -= 8) {
    if (threadIdx.x < 256) shared.histogram[threadIdx.x] = 0;
    __syncthreads();
    for (uint32_t i = threadIdx.x; i < list.count; i += kBatch) {
      const uint64_t key = list.keys[i];
      if (key < below && (key ^ prefix) >> shift < 256) atomicAdd(&shared.histogram[key >> shift & 255], 1);
    }
    __syncthreads();
    int digit = 255;
    while (taken + shared.histogram[digit] <= kBatch) taken += shared.histogram[digit--];
    __syncthreads();
    prefix |= static_cast<uint64_t>(digit) << shift;
    if (taken >= kBatch / 2) return prefix + (uint64_t{1} << shift);
  }
}

/// Puts the keys in [bound, below) into shared memory, largest first, and returns how many they are.
TERCEL_INLINE int gather_sorted(const CandidateList& list, uint64_t bound, uint64_t below, Suppression& shared) {
  if (threadIdx.x == 0) shared.gathered = 0;
  __syncthreads();
  for (uint32_t i = threadIdx.x; i < list.count; i += kBatch) {
    const uint64_t key = list.keys[i];
    if (key >= bound && key < below) shared.keys[atomicAdd(&shared.gathered, 1)] = key;
  }
  __syncthreads();
  const int count = shared.gathered;
  const bool holds_one = threadIdx.x < count;
  const uint64_t key = holds_one ? shared.keys[threadIdx.x] : 0;
  int rank = 0;
  for (int i = 0; holds_one && i < count; ++i) rank += shared.keys[i] > key;
  __syncthreads();
  if (holds_one) shared.keys[rank] = key;
  __syncthreads();
  return count;
}

/// The lowest thread that is still `alive`, or kBatch. Calls alternate between two `turn`s, so one barrier is enough.
TERCEL_INLINE int first_alive(bool alive, int turn, Suppression& shared) {
  const uint32_t of_warp = __ballot_sync(~0U, alive);
  if (threadIdx.x % 32 == 0) shared.alive[turn][threadIdx.x / 32] = of_warp;
  __syncthreads();
  const uint32_t warps = __ballot_sync(~0U, shared.alive[turn][threadIdx.x % 32] != 0);
  return warps == 0 ? kBatch : (__ffs(warps) - 1) * 32 + __ffs(shared.alive[turn][__ffs(warps) - 1]) - 1;
}

/// Greedy suppression, exact for any number of candidates. Kept boxes stay in the network's pixels until the end.
__global__ void __launch_bounds__(kBatch) suppress(const __grid_constant__ BoxSearch search) {
  extern __shared__ __align__(16) std::byte memory[];
  auto& shared = *reinterpret_cast<Suppression*>(memory);
  await_predecessors();
  const auto& list = *static_cast<const CandidateList*>(search.scratch);
  const BoxSelection& selection = search.selection;
  const Frame frame = *search.frame;
  const Placement place = selection.canvas.place(frame.image);

  int kept = 0;
  uint64_t below = ~uint64_t{0};
  for (uint32_t left = list.count; left > 0 && kept < selection.capacity;) {
    const uint64_t bound = left > kBatch ? batch_bound(list, below, shared) : 0;
    const int count = gather_sorted(list, bound, below, shared);
    left -= count;
    below = bound;

    bool alive = threadIdx.x < count;
    FoundBox own;
    if (alive) {
      const Candidate candidate{shared.keys[threadIdx.x]};
      const int number = candidate.number() / search.classes;
      const HeadBox box(search, number);
      const HeadCoding& coding = box.head->coding;
      own = {coding.box(box, box.cell.image, box.cell.y, box.cell.x), candidate.score(),
             coding.label(box, candidate.number() % search.classes), static_cast<float>(number)};
      shared.boxes[threadIdx.x] = own.box;
      shared.labels[threadIdx.x] = own.label;
    }
    const auto survives = [&](const Box& other, float label) {
      return label != own.label || !selection.suppresses(other, own.box, frame.iou, place);
    };
    for (int i = 0; alive && i < kept; ++i) alive = survives(search.boxes[i].box, search.boxes[i].label);

    for (; kept < selection.capacity; ++kept) {
      const int best = first_alive(alive, kept % 2, shared);
      if (best == kBatch) break;
      if (best == threadIdx.x) search.boxes[kept] = own;
      alive = alive && best != threadIdx.x && survives(shared.boxes[best], shared.labels[best]);
    }
    __syncthreads();
  }

  for (int i = threadIdx.x; i < kept; i += kBatch) {
    search.boxes[i].box = selection.to_frame(search.boxes[i].box, frame.image, place);
  }
  if (threadIdx.x == 0) *search.count = kept;
}

}  // namespace

Launch convert_frame(const ImageConversion& conversion, const Frame* frame, const Image& output) {
  return launch_runs<FrameConversion, converted>({conversion, frame, output});
}

size_t box_scratch_bytes(int64_t boxes, int classes) {
  return sizeof(CandidateList) + boxes * classes * sizeof(uint64_t);
}

std::vector<Launch> find_boxes(const BoxSearch& search) {
  static_assert(sizeof(BoxSearch) <= 4096);
  const Head& last = search.heads[search.head_count - 1];
  Launch listing = make_flat_launch(list_candidates, search,
                                    last.first_box + last.fields.batch * last.fields.height * last.fields.width);
  listing.grid.y = std::min(ceil_div(search.classes, kClassesPerThread), 1024);
  return {make_launch(clear_candidates, static_cast<CandidateList*>(search.scratch), dim3(1), dim3(1)), listing,
          make_launch(suppress, search, dim3(1), dim3(kBatch), sizeof(Suppression))};
}

}  // namespace tercel::cuda
