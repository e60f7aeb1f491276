// No mutation passes the checksum, so the input is also tried as the description that lies behind it.

#include "formats/engine_file/engine_file.hpp"

#include <array>

#include "target.hpp"

using namespace tercel;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  return fuzz::attempt(data, size, [](const FileBytes& file) {
    if (file.text().starts_with("TERCEL")) return fuzz::check(read_engine_file(file));
    static constexpr std::array<std::byte, 4096> kWeights{};
    fuzz::check(stored::join(file.bytes, {kWeights}));
  });
}
