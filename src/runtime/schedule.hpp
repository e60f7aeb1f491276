#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "graph/graph.hpp"
#include "graph/strided.hpp"

namespace tercel {

/// A block of memory that steps address.
struct Buffer {
  enum class Kind : uint8_t {
    Arena,     ///< At `offset` in each executor's arena.
    Input,     ///< The partition's input number `index`: dense, row-major and never written.
    Output,    ///< Its output number `index`: dense and row-major.
    Constant,  ///< `constant`, which a kernel reads as it is.
    Weight,    ///< `constant`, which a kernel packs for itself. Drop it afterwards, and its memory is freed.
  };

  Kind kind = Kind::Arena;
  size_t bytes = 0;
  size_t index = 0;
  size_t offset = 0;  ///< Set by plan_memory.
  Tensor constant;
};

/// An operand: elements of `type`, as stored, somewhere in a buffer.
struct View : Strided {
  size_t buffer = 0;
  DataType type = DataType::Float32;

  /// For a Layout::ChannelsLast view: the elements from one pixel to the next, row after row and image after image.
  [[nodiscard]] int64_t pitch() const { return strides[3]; }
};

enum class Stage : uint8_t { Upload, Preprocess, Network, Postprocess, Download };
inline constexpr size_t kStageCount = 5;
std::string_view name_of(Stage stage);
Stage stage_of(const Node& node);

/// One kernel's work. It never writes outside its views, and they never overlap what it reads.
struct Step {
  std::string name;
  Stage stage = Stage::Network;
  /// Null for a copy from one view to another of the same shape, with any strides and storage types.
  std::shared_ptr<const Operator> op;
  std::vector<View> reads;
  std::vector<View> writes;
  std::vector<size_t> predecessors;  ///< The earlier steps that write what this one reads, ascending.
  int64_t flops = 0;
  int64_t int8_flops = 0;  ///< Those of layers whose inputs and weights have eight bits.

  // The back end sets these before it plans the memory.
  std::string kernel;  ///< What it chose, for `inspect` and `bench --layers`.
  size_t scratch_bytes = 0;
  // The least work of that kernel, where the back end counts it.
  double instruction_flops = 0;  ///< The float32 operations that would take as long as its multiplications.
  double streamed_bytes = 0;     ///< Weights, and operands too large for the cores' own caches.
  // On a coprocessor.
  int64_t estimated_cycles = 0;
  int64_t moved_bytes = 0;  ///< Over its bus, in both directions.

  size_t scratch_offset = 0;  ///< In the arena; set by plan_memory.

  [[nodiscard]] bool is_copy() const { return op == nullptr; }
  template <Primitive Op>
  [[nodiscard]] const Op* as() const {
    return op ? op->as<Op>() : nullptr;
  }
};

struct Schedule {
  std::vector<Buffer> buffers;
  std::vector<Step> steps;
  size_t arena_bytes = 0;  ///< Set by plan_memory.
  Types inputs;
  Types outputs;
};

/// What a kernel needs of an operand.
enum class Layout : uint8_t {
  Any,           ///< Any strides. An output is nested like the first full-sized input.
  RowMajor,      ///< Dense.
  ChannelsLast,  ///< An [N,C,H,W] image stored as NHWC with a pixel pitch; all four strides are exact.
  Weight,        ///< A constant that the kernel packs; see Buffer::Kind::Weight.
};

struct OperandLayouts {
  std::vector<Layout> inputs;  ///< The last entry also serves any further inputs.
  Layout outputs = Layout::Any;
};

/// What a back end tells the scheduler.
class LayoutRules {
 public:
  virtual ~LayoutRules() = default;

  /// Never asked about Reshape, Transpose, Slice, Broadcast or Concat, which become views and copies.
  [[nodiscard]] virtual OperandLayouts layouts(const Node& node) const = 0;
  /// The type in which a node's result is stored. Views keep their source's type.
  [[nodiscard]] virtual DataType storage(const Value& value) const { return value.type; }
  /// The type in which a node must be given an operand. By default it takes whatever is stored.
  [[nodiscard]] virtual std::optional<DataType> operand_type(const Node& /*node*/, size_t /*index*/) const {
    return {};
  }
  /// The pitch of a new image. The channels beyond `channels` hold garbage.
  [[nodiscard]] virtual int64_t pitch(int64_t channels, DataType /*type*/) const { return channels; }
  /// Whether a kernel can take this ChannelsLast view, which may be a slice at any offset. If not, it is copied.
  [[nodiscard]] virtual bool is_aligned(const View& /*view*/) const { return true; }
  /// Whether producers write straight into a Concat. Switching that off shows what it saves.
  [[nodiscard]] virtual bool joins_in_place() const { return true; }
};

/// Whether the scheduler itself turns this node into views and copies. Every back end accepts those.
bool is_data_movement(const Node& node);

/// Lays out every tensor and lists the steps. Producers write straight into the Concat or the output that they feed,
/// and Reshape, Transpose, Slice and Broadcast are views, wherever the rules allow; elsewhere a copy is added.
Schedule make_schedule(const Graph& graph, const LayoutRules& rules);

}  // namespace tercel
