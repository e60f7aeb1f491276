#include "backends/fpga/training/dense_network.hpp"

#include <algorithm>
#include <cstring>
#include <ranges>

#include "base/fail.hpp"

namespace tercel::fpga::training {
namespace {

using enum Descriptor::Kind;

void check_widths(std::span<const DenseLayer> layers, uint32_t lanes) {
  uint64_t numbers = round_up<uint64_t>(layers.front().inputs, lanes);
  for (const DenseLayer& layer : layers) {
    numbers += 2 * round_up<uint64_t>(layer.outputs, lanes);
    require(numbers <= kVectorNumbers,
            "{}: the FPGA's training core holds {} numbers, for the network's inputs and twice each layer's outputs, "
            "and up to this layer they are {}",
            layer.name, kVectorNumbers, numbers);
  }
}

}  // namespace

DenseNetwork::DenseNetwork(std::shared_ptr<Driver> driver, std::vector<DenseLayer> layers)
    : driver_(std::move(driver)),
      coding_(format_of(driver_->design())),
      rounder_(format_of(driver_->design()), Rounding::Nearest) {
  check_widths(layers, coding_.lanes());
  inputs_ = place(1, layers.front().inputs);
  outputs_ = place(1, layers.back().outputs);
  errors_ = place(1, layers.back().outputs);

  // The core loads a vector as the bias of a layer without inputs, and stores one as an update to such a bias.
  const auto transfer = [](Descriptor::Kind kind, const Matrix& row, uint16_t vector) {
    return Descriptor{.kind = kind,
                      .flags = Descriptor::kBiased,
                      .weights = kDataWindow + static_cast<uint32_t>(row.offset),
                      .output_words = row.words,
                      .outputs = vector};
  };
  // In the vector memory, the inputs come first, and then each layer's sums and their errors.
  std::vector<Descriptor> program{transfer(Forward, inputs_, 0)};
  std::vector<Descriptor> backward;
  uint16_t free_word = inputs_.words;
  for (const DenseLayer& layer : layers) {
    const Matrix both = place(layer.inputs + (layer.biased ? 1 : 0), layer.outputs);
    const Matrix weights = parameters_.emplace_back(both.offset, layer.inputs, both.columns, both.words);
    if (layer.biased) parameters_.emplace_back(both.offset + weights.range().bytes, 1, both.columns, both.words);

    const Descriptor before = program.back();
    const int hidden = backward.empty() ? 0 : Descriptor::kRectifies | Descriptor::kPropagates;
    Descriptor pass{.kind = Forward,
                    .flags = static_cast<uint16_t>(hidden | (layer.biased ? Descriptor::kBiased : 0)),
                    .weights = kDataWindow + static_cast<uint32_t>(both.offset),
                    .rows = static_cast<uint16_t>(layer.inputs),
                    .input_words = before.output_words,
                    .output_words = both.words,
                    .inputs = before.outputs,
                    .outputs = free_word,
                    .errors = static_cast<uint16_t>(before.outputs + before.output_words)};
    program.push_back(pass);
    pass.kind = Backward;
    pass.outputs += both.words;
    backward.push_back(pass);
    free_word += 2 * both.words;
    most_cycles_ += uint64_t{4} * both.rows * std::max<uint32_t>(both.words, coding_.lanes());
  }
  program.push_back(transfer(Backward, outputs_, program.back().outputs));
  program.emplace_back();

  backward_entry_ = static_cast<uint32_t>(program.size()) * kWordBytes;
  program.push_back(transfer(Forward, errors_, backward.back().outputs));
  program.append_range(std::views::reverse(backward));
  program.emplace_back();

  for (Descriptor& descriptor : program) descriptor.check = descriptor.residue();
  program_.emplace(driver_, program.size() * kWordBytes).write(0, std::as_bytes(std::span(program)));
  data_.emplace(driver_, data_bytes_);
}

DenseNetwork::Matrix DenseNetwork::place(uint32_t rows, uint32_t columns) {
  // Each starts a burst, and shares no line of the processor's cache with the one before.
  constexpr size_t kAlignment = 128;
  const Matrix matrix{data_bytes_, rows, columns, static_cast<uint16_t>(ceil_div(columns, coding_.lanes()))};
  data_bytes_ += round_up(matrix.range().bytes, kAlignment);
  return matrix;
}

void DenseNetwork::write(const Matrix& matrix, std::span<const float> values, float scale) const {
  data_->invalidate(matrix.range());
  std::byte* row = data_->data(matrix.range());
  std::fill_n(row, matrix.range().bytes, std::byte{});
  for (size_t first = 0; first < values.size(); first += matrix.columns, row += size_t{matrix.words} * kWordBytes) {
    for (size_t j = 0; j < matrix.columns; ++j) {
      const double number = rounder_.multiply<Rounding::Nearest>(values[first + j], scale, 0);
      const uint32_t code = coding_.encode(static_cast<float>(number));
      std::copy_n(reinterpret_cast<const std::byte*>(&code), coding_.slot_bytes(), row + j * coding_.slot_bytes());
    }
  }
  data_->flush(matrix.range());
}

void DenseNetwork::read(const Matrix& matrix, std::span<float> values) const {
  data_->invalidate(matrix.range());
  const std::byte* row = data_->data(matrix.range());
  for (size_t first = 0; first < values.size(); first += matrix.columns, row += size_t{matrix.words} * kWordBytes) {
    for (size_t j = 0; j < matrix.columns; ++j) {
      uint32_t code = 0;
      std::memcpy(&code, row + j * coding_.slot_bytes(), coding_.slot_bytes());
      values[first + j] = coding_.decode(code);
    }
  }
}

void DenseNetwork::write_parameter(size_t index, std::span<const float> values) {
  write(parameters_.at(index), values, 1);
}

void DenseNetwork::read_parameter(size_t index, std::span<float> values) const { read(parameters_.at(index), values); }

uint64_t DenseNetwork::forward(std::span<const float> inputs, std::span<float> outputs) {
  write(inputs_, inputs, 1);
  write(outputs_, {}, 0);
  const uint64_t cycles = driver_->run(*program_, *data_, 0, most_cycles_);
  read(outputs_, outputs);
  return cycles;
}

uint64_t DenseNetwork::backward(std::span<const float> gradient, float rate) {
  write(errors_, gradient, -rate);
  return driver_->run(*program_, *data_, backward_entry_, most_cycles_);
}

}  // namespace tercel::fpga::training
