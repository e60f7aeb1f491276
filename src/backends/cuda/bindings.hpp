#pragma once

// The table that ties operators to kernels.

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "backends/cuda/driver.hpp"
#include "backends/cuda/kernels/activation.hpp"
#include "backends/cuda/kernels/conv.hpp"
#include "backends/cuda/workspace.hpp"
#include "ops/elementwise.hpp"
#include "ops/quantise.hpp"
#include "ops/window.hpp"
#include "runtime/backend.hpp"

namespace tercel::cuda {

struct Target {
  Device device;
  BackendOptions options;

  [[nodiscard]] bool half() const { return options.precision == Precision::Half; }
};

/// A step's kernels, in order, for a workspace. What all workspaces share, such as weights, is already on the device.
using Recipe = std::function<std::vector<Launch>(const Operands&)>;

/// The choices that did best for a layer on its own, by the key of its tuning hint. The first is the hint's.
struct Shortlist {
  std::vector<std::string> choices;
  std::set<const Step*> steps;
};
using Shortlists = std::map<std::string, Shortlist>;

/// What a binding has at hand while a plan is being made.
struct Binder {
  const Target& target;
  const Schedule& schedule;
  const Stream& stream;
  Operands trial;                       ///< In a workspace that is there to be scribbled on.
  std::span<const Launch> previous;     ///< The kernels of the step before, in that workspace.
  std::span<const int> first_channels;  ///< For a convolution: which of its channels each write starts at.
  std::vector<DeviceMemory>& owned;     ///< Lives as long as the recipe.
  Shortlists& shortlists;

  template <typename T>
  [[nodiscard]] const T* upload(const std::vector<T>& values) const {
    std::byte* memory = owned.emplace_back(allocate_on_device(values.size() * sizeof(T))).get();
    stream.copy(memory, values.data(), values.size() * sizeof(T));
    return reinterpret_cast<const T*>(memory);
  }
};

struct Binding {
  bool (*matches)(const Operator& op);
  /// Also names the kernel in `step`.
  Recipe (*bind)(Step& step, const Binder& binder);
  bool (*accepts)(const Node& node) = [](const Node&) { return true; };
  OperandLayouts (*layouts)(const Node& node, const Target& target) = [](const Node&, const Target&) {
    return OperandLayouts{};
  };
  size_t (*scratch_bytes)(const Step& step) = [](const Step&) { return size_t{0}; };
};

template <Primitive Op>
bool is(const Operator& op) {
  return op.as<Op>() != nullptr;
}

inline OperandLayouts row_major_outputs(const Node& /*node*/, const Target& /*target*/) {
  return {.outputs = Layout::RowMajor};
}

inline OperandLayouts all_row_major(const Node& /*node*/, const Target& /*target*/) {
  return {{Layout::RowMajor}, Layout::RowMajor};
}

/// Null for an operator without a kernel.
const Binding* find_binding(const Operator& op);

// Each bind_*.cpp has its part of the table.
std::span<const Binding> array_bindings();
std::span<const Binding> conv_bindings();
std::span<const Binding> custom_bindings();
std::span<const Binding> flow_training_bindings();
std::span<const Binding> image_bindings();
std::span<const Binding> rounded_bindings();
std::span<const Binding> training_bindings();

Recipe bind_copy(Step& step, const Binder& binder);

/// Nothing for a function that kernels cannot apply to their own results.
std::optional<Activation> fast_activation(const Unary& unary);
/// A lasting copy of a number for each channel, padded as a bias is.
const float* upload_table(std::vector<float> values, const Binder& binder);
/// The functions from a grid's bytes to reals, and from reals to its levels. Null for an empty grid.
Affine to_reals(const Grid& grid, const Binder& binder);
Affine to_levels(const Grid& grid, const Binder& binder);
Slide slide_of(const WindowAxis& axis);
/// Whether a window has two axes and is small enough for the kernels' 32-bit arithmetic.
bool is_slidable(const Window& window);

/// `conv` with all that a FusedConv's operands say: everything but the weights and the tables.
Convolution describe_conv(const Operands& operands, std::span<const int> first_channels, Convolution conv = {});
/// Whether the stem kernel reads this convolution's input, which may then be stored in any way.
bool is_stem(const Node& conv, const Target& target);

}  // namespace tercel::cuda
