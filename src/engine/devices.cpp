#include "engine/devices.hpp"

#include "backends/cpu/cpu_backend.hpp"
#include "backends/fpga/inference/fpga_backend.hpp"
#include "backends/fpga/training/dense_backend.hpp"
#include "backends/reference/reference_backend.hpp"
#include "base/fail.hpp"
#include "emulate/emulation.hpp"

#ifdef TERCEL_HAS_CUDA
#include "backends/cuda/cuda_backend.hpp"
#endif

namespace tercel {
namespace {

constexpr int kMostThreads = 1024;

Precision precision_named(const std::string& name) {
  require(name == "fp32" || name == "half" || name == "int8" || is_emulated(name),
          "there is no precision \"{}\"; choose fp32, half, int8, or an emulated float such as e5m2", name);
  // int8 is in the model. The layers that it leaves wider run in half.
  return name == "half" || name == "int8" ? Precision::Half : Precision::Fp32;
}

std::unique_ptr<Backend> open_cuda([[maybe_unused]] const BackendOptions& options) {
#ifdef TERCEL_HAS_CUDA
  return make_cuda_backend(options);
#else
  fail("the device cuda is absent: this Tercel was built without a CUDA toolkit");
#endif
}

}  // namespace

std::string_view usual_precision_of(std::string_view device) { return is_fpga(device) ? "int8" : ""; }

Backends open_device(const BuildOptions& options, const std::shared_ptr<TuningHints>& hints) {
  require(options.threads >= 0 && options.threads <= kMostThreads, "threads must be from 0 to {}, not {}", kMostThreads,
          options.threads);
  BackendOptions settings{precision_named(options.precision), options.threads, options.tune, hints};
  Backends backends;
  if (options.device == "reference") {
    require(options.precision != "half", "the reference device has no half precision");
  } else {
    if (options.device == "cuda") {
      backends.push_back(open_cuda(settings));
      settings.precision = Precision::Fp32;
    } else if (is_fpga(options.device)) {
      require(options.precision == "int8" || options.precision == "fp32",
              "the device {} runs only in int8, and dense networks in fp32; not in {}", options.device,
              options.precision);
      const auto make = options.precision == "int8" ? make_fpga_backend : make_fpga_dense_backend;
      backends.push_back(make(options.device, options.settings));
      settings.precision = Precision::Fp32;
    } else {
      require(options.device == "cpu",
              "there is no device \"{}\"; choose cpu, cuda, fpga, fpga-sim, fpga-model or reference", options.device);
    }
    backends.push_back(make_cpu_backend(settings));
  }
  backends.push_back(make_reference_backend());
  return backends;
}

}  // namespace tercel
