#pragma once

#include "base/files.hpp"
#include "tercel/tensor.hpp"

namespace tercel::darknet {

/// A .weights file: a header, then float arrays with nothing to mark where each ends.
class Weights {
 public:
  explicit Weights(FileBytes file);

  /// The next array, which shares the file's memory.
  Tensor take(const Shape& shape);
  /// Throws if values are left over.
  void finish() const;

  /// Some files hold the matrices of connected layers as [in][out].
  [[nodiscard]] bool transposes_connected() const { return transposes_connected_; }

 private:
  FileBytes rest_;
  bool transposes_connected_ = false;
};

}  // namespace tercel::darknet
