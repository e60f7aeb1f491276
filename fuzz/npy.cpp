#include "formats/npy.hpp"

#include "target.hpp"

using namespace tercel;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  return fuzz::attempt(data, size, [](const FileBytes& file) { parse_npy(file.bytes); });
}
