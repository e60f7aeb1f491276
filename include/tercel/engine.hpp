#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "tercel/tensor.hpp"

namespace tercel {

struct BuildOptions {
  std::string device = "cpu";  ///< "cpu", "cuda", "fpga", "fpga-sim", "fpga-model" or "reference".
  /// "fp32", "half", "int8" or an emulated float such as "e5m2". By default an engine file's own, or else fp32.
  /// The FPGA has only int8.
  std::string precision;
  int threads = 0;    ///< CPU threads of each context; 0 for all that the process may use.
  bool tune = false;  ///< Choose kernels by timing them, not by the cost model.

  std::filesystem::path calibration;    ///< For int8: a folder of typical images or .npy inputs.
  std::filesystem::path weights;        ///< Darknet weights; by default those beside the .cfg.
  std::map<std::string, Shape> shapes;  ///< Input shapes by name; "" names a model's only input.

  /// Task settings, such as "family" and "labels". They override those in the model and are saved with the engine.
  std::map<std::string, std::string> settings;
};

/// A model prepared for a device. Copies are cheap, share the weights, and may be used from any thread.
class Engine {
 public:
  /// Loads a .onnx, Darknet .cfg, Keras or .tercel file.
  static Engine build(const std::filesystem::path& model, const BuildOptions& options = {});

  /// Writes a .tercel file, which opens on any machine and device.
  void save(const std::filesystem::path& path) const;

  [[nodiscard]] const std::vector<TensorInfo>& inputs() const;
  [[nodiscard]] const std::vector<TensorInfo>& outputs() const;

  /// Runs once and returns tensors of the caller's own. A Context does the same without allocating.
  [[nodiscard]] std::vector<Tensor> run(const std::vector<Tensor>& inputs) const;

  /// Host memory for frames or inputs that the device reads fastest: pinned for "cuda", and ordinary otherwise.
  [[nodiscard]] std::shared_ptr<uint8_t[]> allocate(size_t bytes) const;

  /// Not part of the public interface.
  class State;
  explicit Engine(std::shared_ptr<State> state);
  [[nodiscard]] State& state() const { return *state_; }

 private:
  std::shared_ptr<State> state_;
};

/// The memory and workers for running an engine. Use one per thread.
class Context {
 public:
  explicit Context(const Engine& engine);
  Context(Context&& other) noexcept;
  Context& operator=(Context&& other) noexcept;
  ~Context();

  /// Takes and gives tensors in the model's order. The outputs belong to the context and last until its next run.
  std::span<const Tensor> run(std::span<const Tensor> inputs);

  /// run() in two halves, as Detector::submit() and wait() are.
  void submit(std::span<const Tensor> inputs, void* stream = nullptr);
  std::span<const Tensor> wait();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tercel
