#include "media/opencv.hpp"

#include <dlfcn.h>

#include "base/fail.hpp"

namespace tercel::media {
namespace {

const OpenCv& load_module() {
  // The dynamic linker replaces $ORIGIN with the program's folder.
  void* module = ::dlopen("$ORIGIN/../lib/libtercel_opencv.so", RTLD_LAZY | RTLD_LOCAL);
  void* entry = module != nullptr ? ::dlsym(module, "tercel_opencv") : nullptr;
  if (entry == nullptr) {
    fail("this needs Tercel's OpenCV module, which `make` builds where OpenCV is installed ({})", ::dlerror());
  }
  return *reinterpret_cast<decltype(&tercel_opencv)>(entry)();
}

}  // namespace

const OpenCv& opencv() {
  static const OpenCv& module = load_module();
  return module;
}

}  // namespace tercel::media
