#include "formats/onnx/onnx.hpp"

#include "target.hpp"

using namespace tercel;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  return fuzz::attempt(data, size,
                       [](const FileBytes& file) { fuzz::check(read_onnx(file.bytes, "no-such-folder/model.onnx")); });
}
