#include "perception/load.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <condition_variable>
#include <ctime>
#include <fstream>
#include <utility>

namespace tercel::perception {
namespace {

/// The busiest NVIDIA GPU's load: from sysfs on a Jetson, and otherwise from NVML, which comes with the driver.
class GpuMeter {
 public:
  GpuMeter() : nvml_(::dlopen("libnvidia-ml.so.1", RTLD_LAZY | RTLD_LOCAL)) { started_ = call("nvmlInit_v2"); }
  GpuMeter(const GpuMeter&) = delete;
  GpuMeter& operator=(const GpuMeter&) = delete;
  ~GpuMeter() {
    if (started_) call("nvmlShutdown");
  }

  std::optional<double> load() {
    for (const char* path : {"/sys/devices/platform/gpu.0/load", "/sys/devices/gpu.0/load"}) {
      if (double thousandths = 0; std::ifstream(path) >> thousandths) return thousandths / 1000;
    }
    std::optional<double> most;
    void* device = nullptr;
    for (unsigned index = 0; started_ && call("nvmlDeviceGetHandleByIndex_v2", index, &device); ++index) {
      struct {
        unsigned gpu, memory;
      } percent{};
      if (call("nvmlDeviceGetUtilizationRates", device, &percent))
        most = std::max(most.value_or(0), percent.gpu / 100.0);
    }
    return most;
  }

 private:
  template <typename... Args>
  bool call(const char* name, Args... args) {
    void* function = nvml_ != nullptr ? ::dlsym(nvml_, name) : nullptr;
    return function != nullptr && reinterpret_cast<int (*)(Args...)>(function)(args...) == 0;
  }

  void* nvml_;
  bool started_ = false;
};

}  // namespace

LoadMeter::LoadMeter() : first_(read_cpu({})), thread_([this](const std::stop_token& stop) { work(stop); }) {}

LoadMeter::Reading LoadMeter::read_cpu(Reading last) {
  Reading now{Clock::now(), static_cast<double>(std::clock()) / CLOCKS_PER_SEC, 0, 0, last.gpu_sum, last.gpu_samples};
  // cpu user nice system idle iowait irq softirq steal
  std::ifstream machine("/proc/stat");
  std::string name;
  machine >> name;
  double ticks = 0;
  for (int field = 0; field < 8 && machine >> ticks; ++field) {
    now.machine_total += ticks;
    if (field != 3 && field != 4) now.machine_busy += ticks;
  }
  int64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  now.memory_bytes = pages * ::sysconf(_SC_PAGESIZE);
  return now;
}

void LoadMeter::work(const std::stop_token& stop) {
  std::optional<GpuMeter> gpu;  // A short run need not wait for NVML to start.
  std::condition_variable_any never;
  std::unique_lock lock(mutex_);
  for (std::chrono::milliseconds pause(500);; pause = std::chrono::seconds(1)) {
    never.wait_for(lock, stop, pause, [] { return false; });
    if (stop.stop_requested()) return;
    lock.unlock();
    Reading now = read_cpu(last_);
    if (const std::optional<double> load = (gpu ? *gpu : gpu.emplace()).load()) now.gpu_sum += *load, ++now.gpu_samples;
    lock.lock();
    before_ = std::exchange(last_, now);
  }
}

void LoadMeter::report(Health& health, bool whole_time) {
  const std::lock_guard lock(mutex_);
  const Reading& from = whole_time ? first_ : before_;
  const Reading to = whole_time ? read_cpu(last_) : last_;
  const auto share = [](double part, double whole) {
    return whole > 0 ? std::optional(std::min(part / whole, 1.0)) : std::nullopt;
  };
  health.cpu = share(to.process_seconds - from.process_seconds,
                     seconds(to.time - from.time) * std::thread::hardware_concurrency())
                   .value_or(0);
  health.machine_cpu = share(to.machine_busy - from.machine_busy, to.machine_total - from.machine_total);
  health.gpu = share(to.gpu_sum - from.gpu_sum, static_cast<double>(to.gpu_samples - from.gpu_samples));
  health.memory_bytes = to.memory_bytes;
}

}  // namespace tercel::perception
