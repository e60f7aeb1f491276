// The input is a .cfg, a zero byte, and the weights.

#include "formats/darknet/darknet.hpp"

#include <algorithm>

#include "target.hpp"

using namespace tercel;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  return fuzz::attempt(data, size, [](const FileBytes& file) {
    const std::string_view cfg = file.text().substr(0, file.text().find('\0'));
    fuzz::check(read_darknet(cfg, {file.bytes.subspan(std::min(cfg.size() + 1, file.bytes.size()))}));
  });
}
