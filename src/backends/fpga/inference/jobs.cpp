#include "backends/fpga/inference/jobs.hpp"

#include <algorithm>
#include <map>

#include "backends/fpga/inference/arithmetic.hpp"
#include "base/fail.hpp"
#include "base/host_device.hpp"
#include "base/numbers.hpp"
#include "ops/pool.hpp"
#include "ops/resize.hpp"

namespace tercel::fpga {
namespace {

template <typename T>
std::span<const std::byte> bytes_of(const std::vector<T>& elements) {
  return std::as_bytes(std::span(elements));
}

/// Narrow groups share the array, with zeros between their weights.
int64_t groups_per_job(int64_t group_channels, int64_t group_filters, const Geometry& core) {
  return std::max<int64_t>(core.side / std::max(group_channels, group_filters), 1);
}

bool window_fits(const Window& window, const Shape& input, int64_t channels, const Geometry& core) {
  return Job{.window = window, .channels = channels, .input = {.rows = input[2], .columns = input[3]}}.fits(core);
}

/// A view in bytes, from the start of the core's addresses, with a last axis for the bytes of an element.
Strided addresses_of(const View& view, std::span<const Buffer> buffers) {
  const auto size = static_cast<int64_t>(size_of(view.type));
  Strided bytes{view.shape, view.strides,
                view.offset * size + kDataWindow + static_cast<int64_t>(buffers[view.buffer].offset)};
  for (int64_t& stride : bytes.strides) stride *= size;
  bytes.shape.push_back(size);
  bytes.strides.push_back(1);
  return bytes;
}

/// Copies `source` to `target`, and again to each of the `repeats` bytes beyond it.
void assemble_copy(const Strided& source, const Strided& target, const std::vector<int64_t>& repeats,
                   Assembler& assembler) {
  std::array sides{target, source};
  coalesce(sides);
  // The last three axes are a transfer's rows, pieces and bytes.
  const bool single_bytes = sides[0].strides.back() != 1 || sides[1].strides.back() != 1;
  for (Strided& side : sides) {
    side.shape.insert(side.shape.begin(), 2, 1);
    side.strides.insert(side.strides.begin(), 2, 0);
    if (single_bytes) side.shape.push_back(1), side.strides.push_back(1);
  }
  const Machine& machine = assembler.machine();
  const Shape& shape = sides[0].shape;
  const size_t rank = shape.size();
  Shape size(rank, 1);
  size[rank - 1] = std::min(shape[rank - 1], machine.bank_bytes);
  const int64_t room = machine.bank_bytes / round_up(size[rank - 1], machine.beat_bytes);
  size[rank - 2] = std::min(shape[rank - 2], room);
  size[rank - 3] = std::min(shape[rank - 3], room / size[rank - 2]);
  Shape counts(rank);
  for (size_t axis = 0; axis < rank; ++axis) counts[axis] = ceil_div(shape[axis], size[axis]);

  for_each_index(counts, [&](Shape corner) {
    for (size_t axis = 0; axis < rank; ++axis) corner[axis] *= size[axis];
    const auto length = [&](size_t axis) { return std::min(size[axis], shape[axis] - corner[axis]); };
    const auto pieces = [&](const Strided& side, int64_t beyond) {
      return Pieces{static_cast<uint32_t>(position_of(corner, side) + beyond),
                    length(rank - 1),
                    length(rank - 2),
                    side.strides[rank - 2],
                    length(rank - 3),
                    side.strides[rank - 3]};
    };
    std::vector<Pieces> targets(repeats.size());
    std::ranges::transform(repeats, targets.begin(), [&](int64_t beyond) { return pieces(sides[0], beyond); });
    assembler.copy(pieces(sides[1], 0), targets);
  });
}

/// Each tile is loaded once, and stored to every place in the larger pixels.
void assemble_upsampling(const Strided& source, Strided target, Assembler& assembler) {
  std::vector<int64_t> repeats;
  const Shape factors{target.shape[2] / source.shape[2], target.shape[3] / source.shape[3]};
  for_each_index(factors,
                 [&](const Shape& at) { repeats.push_back(at[0] * target.strides[2] + at[1] * target.strides[3]); });
  target.shape = source.shape;
  target.strides[2] *= factors[0];
  target.strides[3] *= factors[1];
  assemble_copy(source, target, repeats, assembler);
}

/// A step that slides a window: a convolution, or a pool as one whose weights pass each channel on.
class Layer {
 public:
  Layer(Step& step, std::span<const Buffer> buffers, Assembler& assembler)
      : step_(step), buffers_(buffers), assembler_(assembler), core_(assembler.machine()) {}

  void assemble(const FusedConv& op, const Tensor& weights, const Tensor& bias, Job job) {
    const bool has_residual = step_.reads.size() == 4;
    const Arithmetic arithmetic = arithmetic_for(op, weights, bias, has_residual).value();
    std::vector<std::byte> table(kSegments * core_.beat_bytes);
    for (int i = 0; i < kSegments; ++i)
      std::memcpy(&table[i * core_.beat_bytes], &arithmetic.table[i], sizeof(TableSegment));
    job.table = assembler_.constant(table);
    job.result_bytes = static_cast<int64_t>(size_of(step_.writes[0].type));

    const Shape& shape = weights.shape();
    const int64_t group_filters = shape[0] / op.conv.groups;
    const int64_t together = groups_per_job(shape[1], group_filters, core_);
    for (int64_t group = 0; group < op.conv.groups; group += together) {
      const int64_t groups = std::min(together, op.conv.groups - group);
      const int64_t channel = group * shape[1];
      const int64_t filter = group * group_filters;
      job.channels = groups * shape[1];
      job.filters = groups * group_filters;
      std::vector<FilterRecord> records(round_up(job.filters, core_.side));
      std::copy_n(&arithmetic.filters[filter], job.filters, records.begin());
      job.records = assembler_.constant(bytes_of(records));
      const std::span zeros = std::span(op.input_zeros).subspan(channel, job.channels);
      std::map<int64_t, uint32_t> packed;  // By Job::folded_taps.
      for (int64_t image = 0; image < step_.writes[0].shape[0]; ++image) {
        job.input = image_of(step_.reads[0], job, image, channel);
        job.output = image_of(step_.writes[0], job, image, filter);
        if (has_residual) job.residual = image_of(step_.reads[3], job, image, filter);
        for (Job& part : fold_narrow_pixels(job, core_)) {
          const auto [place, is_new] = packed.try_emplace(part.folded_taps);
          if (is_new)
            place->second = assembler_.constant(bytes_of(pack(part, arithmetic, shape, filter, group_filters)));
          part.weights = place->second;
          std::vector<uint8_t> padding;
          for (int64_t tap = 0; tap < part.folded_taps; ++tap) padding.append_range(zeros);
          part.padding = assembler_.constant(bytes_of(padding));
          assemble_job(part);
        }
      }
    }
  }

 private:
  /// In the order that Compute gives, from `first_filter` on.
  [[nodiscard]] std::vector<int8_t> pack(const Job& job, const Arithmetic& arithmetic, const Shape& shape,
                                         int64_t first_filter, int64_t group_filters) const {
    const int64_t side = core_.side;
    const int64_t taps = shape[2] * shape[3];
    std::vector<int64_t> tap_starts(taps);
    for (int64_t tap = 0; tap < taps; ++tap) {
      const int64_t within_pixel = tap % job.folded_taps * (job.channels / job.folded_taps);
      tap_starts[tap] = (tap / job.folded_taps * job.words(core_) * side + within_pixel) * side;
    }
    const int64_t block_bytes = job.weight_bytes(core_) * side;
    std::vector<int8_t> packed(ceil_div(job.filters, side) * block_bytes);
    const int8_t* level = &arithmetic.levels[first_filter * shape[1] * taps];
    for (int64_t filter = 0; filter < job.filters; ++filter) {
      int8_t* own = &packed[filter / side * block_bytes + filter / group_filters * shape[1] * side + filter % side];
      for (int64_t channel = 0; channel < shape[1]; ++channel) {
        for (const int64_t start : tap_starts) own[start + channel * side] = *level++;
      }
    }
    return packed;
  }

  /// To a pointwise layer an image is one long row, which can be cut anywhere.
  [[nodiscard]] Image image_of(const View& view, const Job& job, int64_t image, int64_t channel) const {
    const Strided bytes = addresses_of(view, buffers_);
    Image result{static_cast<uint32_t>(bytes.offset + image * bytes.strides[0] + channel * bytes.strides[1]),
                 view.shape[2], view.shape[3], bytes.strides[3], bytes.strides[2]};
    if (job.window == Window(2)) result.columns *= std::exchange(result.rows, 1);
    return result;
  }

  void assemble_job(const Job& job) {
    const auto [known, is_new] = tilings_.try_emplace({job.channels, job.output.columns});
    Tiling& tiling = known->second;
    if (is_new) tiling = choose_tiling(job, core_);
    if (step_.kernel.empty()) step_.kernel = fmt::format("tiles {}x{}x{}", tiling.rows, tiling.columns, tiling.filters);
    assembler_.compute(job, tiling);
  }

  Step& step_;
  std::span<const Buffer> buffers_;
  Assembler& assembler_;
  const Machine& core_;
  /// By channels and result columns: the jobs of a layer differ in nothing else that a tiling depends on.
  std::map<std::pair<int64_t, int64_t>, Tiling> tilings_;
};

void assemble_pool(const Pool& pool, int64_t channels, Layer layer) {
  const std::vector<float> zeros(channels, 0);
  const std::vector<float> ones(channels, 1);
  const FusedConv pass_on{
      .conv = {Window(2), channels}, .input_zeros = zeros, .filter_steps = ones, .output_grid = {ones, zeros}};
  layer.assemble(pass_on, make_tensor({channels, 1, 1, 1}, ones), make_tensor({channels}, zeros),
                 {.window = pool.window, .maximum = true});
}

}  // namespace

bool core_takes(const Node& node, const Geometry& core) {
  if (node.inputs.empty() || node.inputs[0]->type != DataType::UInt8 || node.inputs[0]->rank() != 4) return false;
  const Shape& input = node.inputs[0]->shape;
  if (const auto* op = node.as<Resize>()) return op->rows.repeats(input[2]) > 0 && op->columns.repeats(input[3]) > 0;
  if (const auto* op = node.as<Pool>()) return op->kind == PoolKind::Max && window_fits(op->window, input, 1, core);
  const auto* op = node.as<FusedConv>();
  return op != nullptr && op->is_integer() && window_fits(op->conv.window, input, node.inputs[1]->shape[1], core) &&
         arithmetic_for(*op, *node.inputs[1]->constant, *node.inputs[2]->constant, node.inputs.size() == 4);
}

bool core_takes(const Step& step) {
  if (!step.is_copy()) return true;
  std::array<Strided, 2> sides{step.writes[0], step.reads[0]};
  coalesce(sides);
  return std::ranges::all_of(
      sides, [](const Strided& side) { return side.strides.back() == 1 && std::ranges::min(side.strides) >= 0; });
}

void assemble(Step& step, std::span<const Buffer> buffers, Assembler& assembler) {
  if (const auto* conv = step.as<FusedConv>()) {
    Layer(step, buffers, assembler)
        .assemble(*conv, buffers[step.reads[1].buffer].constant, buffers[step.reads[2].buffer].constant,
                  {.window = conv->conv.window});
  } else if (const auto* pool = step.as<Pool>()) {
    assemble_pool(*pool, step.reads[0].shape[1], {step, buffers, assembler});
  } else {
    step.kernel = "transfers";
    const Strided source = addresses_of(step.reads[0], buffers);
    const Strided target = addresses_of(step.writes[0], buffers);
    step.is_copy() ? assemble_copy(source, target, {0}, assembler) : assemble_upsampling(source, target, assembler);
  }
}

}  // namespace tercel::fpga
