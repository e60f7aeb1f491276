#include "backends/cuda/driver.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "base/fail.hpp"

namespace tercel::cuda {
namespace {

void check_allocation(cudaError_t status, size_t bytes, const char* memory) {
  if (status == cudaErrorMemoryAllocation) {
    cudaGetLastError();  // The process can go on.
    fail("out of {}: {} MiB more are needed. Free some, or use half precision, a smaller input or fewer contexts",
         memory, ceil_div(bytes, size_t{1} << 20));
  }
  check(status, "allocating memory");
}

Owned<cudaEvent_t, cudaEventDestroy> make_event(unsigned flags = cudaEventDefault) {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, flags), "creating an event");
  return Owned<cudaEvent_t, cudaEventDestroy>(event);
}

cudaGraphNode_t add_kernel(cudaGraph_t graph, const Launch& launch, const Capabilities& device) {
  if (launch.shared_bytes > 0) {
    cudaFuncAttributes attributes{};
    check(cudaFuncGetAttributes(&attributes, launch.kernel), "loading a kernel");
    check(cudaFuncSetAttribute(launch.kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                               device.shared_bytes - static_cast<int>(attributes.sharedSizeBytes)),
          "loading a kernel");
  }
  if (device.dependent_launch) {
    // Kernels overlap on a multiprocessor only if they divide its cache in the same way.
    check(cudaFuncSetAttribute(launch.kernel, cudaFuncAttributePreferredSharedMemoryCarveout,
                               cudaSharedmemCarveoutMaxShared),
          "loading a kernel");
  }
  void* arguments = const_cast<std::byte*>(launch.arguments.data());
  const cudaKernelNodeParams parameters{const_cast<void*>(launch.kernel), launch.grid, launch.block,
                                        static_cast<unsigned>(launch.shared_bytes), &arguments};
  cudaGraphNode_t node = nullptr;
  check(cudaGraphAddKernelNode(&node, graph, nullptr, 0, &parameters), "adding a kernel to a graph");
  if (launch.cluster > 1) {
    cudaKernelNodeAttrValue value{};
    value.clusterDim = {static_cast<unsigned>(launch.cluster), 1, 1};
    check(cudaGraphKernelNodeSetAttribute(node, cudaKernelNodeAttributeClusterDimension, &value), "forming clusters");
  }
  return node;
}

cudaGraphNode_t add_captured(cudaGraph_t graph, const Launch& launch) {
  const Stream stream;
  cudaGraph_t captured = nullptr;
  Owned<cudaGraph_t, cudaGraphDestroy> owner;
  const auto end_capture = [&] {
    const cudaError_t status = cudaStreamEndCapture(stream.get(), &captured);
    owner.reset(captured);
    return status;
  };
  check(cudaStreamBeginCapture(stream.get(), cudaStreamCaptureModeThreadLocal), "capturing an operator");
  try {
    launch.foreign(stream.get());
  } catch (...) {
    end_capture();
    throw;
  }
  check(end_capture(), "capturing an operator");
  cudaGraphNode_t node = nullptr;
  check(cudaGraphAddChildGraphNode(&node, graph, nullptr, 0, captured), "adding an operator to a graph");
  return node;
}

cudaError_t add_edge(cudaGraph_t graph, cudaGraphNode_t from, cudaGraphNode_t to, [[maybe_unused]] bool overlap) {
#if CUDART_VERSION >= 13000
  const cudaGraphEdgeData overlapping{.from_port = cudaGraphKernelNodePortProgrammatic,
                                      .type = cudaGraphDependencyTypeProgrammatic};
  return cudaGraphAddDependencies(graph, &from, &to, overlap ? &overlapping : nullptr, 1);
#else
  return cudaGraphAddDependencies(graph, &from, &to, 1);
#endif
}

/// Lets one card test and time the kernels of older ones.
void restrict_to(std::string_view isa, Capabilities& device) {
  require(isa == "sm_75" || isa == "sm_80" || isa == "sm_87",
          "TERCEL_CUDA_ISA must be sm_75, sm_80 or sm_87, not \"{}\"", isa);
  device.wgmma = device.dependent_launch = false;
  device.mma = device.mma && isa != "sm_75";
  device.integrated = isa == "sm_87";
}

}  // namespace

void check(cudaError_t status, const char* doing) {
  if (status == cudaSuccess) return;
  cudaGetLastError();
  fail("the GPU failed while {}: {}", doing, cudaGetErrorString(status));
}

void* driver_function(const char* name) {
  void* function = nullptr;
  check(cudaGetDriverEntryPointByVersion(name, &function, 12000, cudaEnableDefault), "looking into its driver");
  require(function != nullptr, "the GPU's driver lacks {}; update it", name);
  return function;
}

DeviceMemory allocate_on_device(size_t bytes) {
  void* memory = nullptr;
  check_allocation(cudaMalloc(&memory, std::max<size_t>(bytes, 1)), bytes, "GPU memory");
  return DeviceMemory(static_cast<std::byte*>(memory));
}

PinnedMemory allocate_pinned(size_t bytes) {
  void* memory = nullptr;
  check_allocation(cudaMallocHost(&memory, std::max<size_t>(bytes, 1)), bytes, "pinned host memory");
  return PinnedMemory(static_cast<std::byte*>(std::memset(memory, 0, bytes)));
}

Stream::Stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "creating a stream");
  stream_.reset(stream);
}

void Stream::copy(void* to, const void* from, size_t bytes) const {
  if (bytes > 0) check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, get()), "copying");
}

void Stream::launch(const Launch& launch) const {
  void* arguments = const_cast<std::byte*>(launch.arguments.data());
  check(cudaLaunchKernel(launch.kernel, launch.grid, launch.block, &arguments, launch.shared_bytes, get()),
        "launching a kernel");
}

void Stream::wait() const { check(cudaStreamSynchronize(get()), "running"); }

Fence::Fence() : event_(make_event(cudaEventDisableTiming)) {}

void Fence::order(cudaStream_t earlier, cudaStream_t later) const {
  check(cudaEventRecord(event_.get(), earlier), "joining the caller's stream");
  check(cudaStreamWaitEvent(later, event_.get()), "joining the caller's stream");
}

bool is_in_reach(const void* pointer, const Capabilities& device) {
  cudaPointerAttributes attributes{};
  check(cudaPointerGetAttributes(&attributes, pointer), "looking at a frame's memory");
  return attributes.type == cudaMemoryTypeHost ? device.integrated : attributes.type != cudaMemoryTypeUnregistered;
}

Stopwatch::Stopwatch() : start_(make_event()), stop_(make_event()) {}

void Stopwatch::start(const Stream& stream) const {
  stream.wait();
  check(cudaEventRecord(start_.get(), stream.get()), "timing");
}

double Stopwatch::stop(const Stream& stream) const {
  check(cudaEventRecord(stop_.get(), stream.get()), "timing");
  stream.wait();
  float milliseconds = 0;
  check(cudaEventElapsedTime(&milliseconds, start_.get(), stop_.get()), "timing");
  return milliseconds;
}

Device Device::open() {
  int driver = 0;
  cudaDriverGetVersion(&driver);
  require(driver > 0, "the device cuda is absent: no NVIDIA driver is installed. Install one, or use the device cpu");
  cudaDeviceProp properties{};
  const cudaError_t status = cudaGetDeviceProperties(&properties, 0);
  require(status == cudaSuccess, "the device cuda is absent: {} (this build uses CUDA {}). Use the device cpu",
          cudaGetErrorString(status), CUDART_VERSION / 1000);

  Device device{properties.name};
  within(fmt::format("{} (compute capability {}.{})", device.name, properties.major, properties.minor), [&] {
    const PinnedMemory memory = allocate_pinned(sizeof(Capabilities));
    auto* probed = new (memory.get())
        Capabilities{properties.multiProcessorCount, static_cast<int>(properties.sharedMemPerBlockOptin)};
    const Stream stream;
    stream.launch(probe_instructions(probed));
    stream.wait();
    device.capabilities = *probed;
    device.capabilities.integrated = properties.integrated != 0;
  });
  if (const char* limit = std::getenv("TERCEL_CUDA_ISA")) restrict_to(limit, device.capabilities);
  return device;
}

LaunchGraph::LaunchGraph(std::span<const Node> nodes, const Capabilities& device) {
  cudaGraph_t graph = nullptr;
  check(cudaGraphCreate(&graph, 0), "creating a graph");
  const Owned<cudaGraph_t, cudaGraphDestroy> owner(graph);
  std::vector<cudaGraphNode_t> added;
  for (const Node& node : nodes) {
    added.push_back(node.launch.foreign ? add_captured(graph, node.launch) : add_kernel(graph, node.launch, device));
    const auto is_ours = [&](size_t before) { return !nodes[before].launch.foreign; };
    const bool overlap = device.dependent_launch && !node.launch.foreign && std::ranges::all_of(node.after, is_ours);
    for (const size_t before : node.after)
      check(add_edge(graph, added[before], added.back(), overlap), "ordering kernels");
  }
  cudaGraphExec_t executable = nullptr;
  check(cudaGraphInstantiateWithFlags(&executable, graph, 0), "instantiating a graph");
  graph_.reset(executable);
}

LaunchGraph LaunchGraph::chain(std::span<const Launch> launches, int repeats, const Capabilities& device) {
  std::vector<Node> nodes;
  for (size_t i = 0; i < repeats * launches.size(); ++i) {
    nodes.push_back({launches[i % launches.size()], i > 0 ? std::vector{i - 1} : std::vector<size_t>{}});
  }
  return {nodes, device};
}

void LaunchGraph::launch(const Stream& stream) const {
  check(cudaGraphLaunch(graph_.get(), stream.get()), "launching a graph");
}

}  // namespace tercel::cuda
