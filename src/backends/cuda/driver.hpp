#pragma once

// Owners of CUDA's resources. Failures become Errors.

#include <cuda_runtime_api.h>

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include "backends/cuda/kernels/launch.hpp"

namespace tercel::cuda {

/// `doing` completes "the GPU failed while ...".
void check(cudaError_t status, const char* doing);

/// A function of the driver's own API. Looking it up spares the program from linking the driver.
void* driver_function(const char* name);

template <typename Handle, auto Destroy>
struct Destroyer {
  void operator()(Handle handle) const { Destroy(handle); }
};

template <typename Handle, auto Destroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroyer<Handle, Destroy>>;

using DeviceMemory = Owned<std::byte*, cudaFree>;
using PinnedMemory = Owned<std::byte*, cudaFreeHost>;

DeviceMemory allocate_on_device(size_t bytes);
/// Zeroed host memory that kernels can address too.
PinnedMemory allocate_pinned(size_t bytes);

class Stream {
 public:
  Stream();

  [[nodiscard]] cudaStream_t get() const { return stream_.get(); }
  /// Between any two kinds of memory. A source that is not pinned may be reused as soon as this returns.
  void copy(void* to, const void* from, size_t bytes) const;
  void launch(const Launch& launch) const;
  void wait() const;

 private:
  Owned<cudaStream_t, cudaStreamDestroy> stream_;
};

class Fence {
 public:
  Fence();

  /// What is put on `later` from now on waits for what is on `earlier` now.
  void order(cudaStream_t earlier, cudaStream_t later) const;

 private:
  Owned<cudaEvent_t, cudaEventDestroy> event_;
};

/// Whether kernels read this memory as fast as a copy of it.
bool is_in_reach(const void* pointer, const Capabilities& device);

/// Times work on the GPU's own clock.
class Stopwatch {
 public:
  Stopwatch();

  /// Runs `enqueue` on the idle stream and waits for it, so the time includes the launch.
  template <typename Enqueue>
  double milliseconds(const Stream& stream, Enqueue enqueue) const {
    start(stream);
    enqueue();
    return stop(stream);
  }

 private:
  void start(const Stream& stream) const;
  [[nodiscard]] double stop(const Stream& stream) const;

  Owned<cudaEvent_t, cudaEventDestroy> start_;
  Owned<cudaEvent_t, cudaEventDestroy> stop_;
};

/// The first card that CUDA_VISIBLE_DEVICES leaves.
struct Device {
  std::string name;
  Capabilities capabilities;

  /// Throws if there is no driver or no card, or if this build has no code for it.
  static Device open();
};

/// Kernels that are launched as one.
class LaunchGraph {
 public:
  struct Node {
    Launch launch;
    std::vector<size_t> after;  ///< Earlier nodes.
  };

  LaunchGraph(std::span<const Node> nodes, const Capabilities& device);
  /// `launches`, one after the other, `repeats` times over.
  static LaunchGraph chain(std::span<const Launch> launches, int repeats, const Capabilities& device);

  void launch(const Stream& stream) const;

 private:
  Owned<cudaGraphExec_t, cudaGraphExecDestroy> graph_;
};

}  // namespace tercel::cuda
