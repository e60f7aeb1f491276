#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "tercel/tensor.hpp"

namespace tercel {

/// A node's attributes. A number is a scalar tensor, a list a vector, and a string a vector of UInt8.
using Attributes = std::map<std::string, Tensor>;

/// An operator that Tercel does not have. Its outputs must depend on nothing but its inputs and attributes, and its
/// functions may be called from several threads at once. Tensors are dense and row-major; 16-bit floats arrive as
/// Float32.
struct CustomOperator {
  /// The outputs' types and shapes. Throw tercel::Error for inputs that do not fit.
  std::function<std::vector<TensorInfo>(std::span<const TensorInfo> inputs, const Attributes&)> infer;
  /// Fills the outputs.
  std::function<void(std::span<const Tensor> inputs, std::span<Tensor> outputs, const Attributes&)> run_cpu;
  /// Optional. The tensors are in device memory, and `stream` is the cudaStream_t on which to launch. It is called
  /// while a CUDA graph is captured, so it may only enqueue work. Without it the node runs on the CPU.
  std::function<void(std::span<const Tensor> inputs, std::span<Tensor> outputs, const Attributes&, void* stream)>
      run_cuda;
};

/// Makes "domain.Type" available to engines built from now on. Throws if the name is taken.
void register_operator(const std::string& type, CustomOperator definition);

}  // namespace tercel
