#pragma once

#include "base/files.hpp"
#include "base/limits.hpp"
#include "formats/allowance.hpp"
#include "tercel/tensor.hpp"

namespace tercel::darknet {

/// A .weights file: a header, then float arrays with nothing to mark where each ends.
class Weights {
 public:
  explicit Weights(FileBytes file);

  /// The next array, which shares the file's memory.
  Tensor take(const Shape& shape);
  /// An array that the file does not hold.
  Tensor zeros(const Shape& shape);
  /// Throws if values are left over.
  void finish() const;

  /// Some files hold the matrices of connected layers as [in][out].
  [[nodiscard]] bool transposes_connected() const { return transposes_connected_; }

 private:
  FileBytes rest_;
  Allowance zeros_{"the layers with dontload", limits::kImpliedBytes};
  bool transposes_connected_ = false;
};

}  // namespace tercel::darknet
