#pragma once

#include <optional>
#include <vector>

#include "backends/fpga/training/designs.hpp"
#include "backends/fpga/training/formats.hpp"

namespace tercel::fpga::training {

struct DenseLayer {
  std::string name;
  uint32_t inputs = 0;
  uint32_t outputs = 0;
  bool biased = false;
};

/// Dense layers with ReLUs between them, whose weights are in the core's DDR. They start as zeros.
class DenseNetwork {
 public:
  /// Throws, naming the layer, if the core cannot hold the layers' vectors.
  DenseNetwork(std::shared_ptr<Driver> driver, std::vector<DenseLayer> layers);

  /// The parameters are each layer's weights as [inputs, outputs], and then its bias if it has one. They are rounded to
  /// the core's format.
  void write_parameter(size_t index, std::span<const float> values);
  void read_parameter(size_t index, std::span<float> values) const;

  /// These return the cycles that the core counted.
  uint64_t forward(std::span<const float> inputs, std::span<float> outputs);
  /// A step of SGD, given the loss's gradient at the outputs of the core's last forward pass.
  uint64_t backward(std::span<const float> gradient, float rate);

 private:
  /// Rows of whole words in the data block.
  struct Matrix {
    size_t offset = 0;
    uint32_t rows = 0;
    uint32_t columns = 0;
    uint16_t words = 0;

    [[nodiscard]] Range range() const { return {offset, size_t{rows} * words * kWordBytes}; }
  };

  Matrix place(uint32_t rows, uint32_t columns);
  void write(const Matrix& matrix, std::span<const float> values, float scale) const;
  void read(const Matrix& matrix, std::span<float> values) const;

  std::shared_ptr<Driver> driver_;
  Coding coding_;
  Rounder rounder_;
  size_t data_bytes_ = 0;
  Matrix inputs_;
  Matrix outputs_;
  Matrix errors_;
  std::vector<Matrix> parameters_;
  uint32_t backward_entry_ = 0;
  uint64_t most_cycles_ = 0;  ///< Of either pass.
  std::optional<Block> program_;
  std::optional<Block> data_;
};

}  // namespace tercel::fpga::training
