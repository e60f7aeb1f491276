#include "formats/engine_file/engine_file.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <array>
#include <cstring>
#include <ostream>

#include "base/fail.hpp"
#include "base/host_device.hpp"
#include "formats/engine_file/description.hpp"

// The file is the header, the description and each tensor's elements, all padded with zeros to 64 bytes, and then the
// XXH3 hash of all that. Numbers are little-endian.

namespace tercel {
namespace {

using stored::kAlignment;

// As in PNG, a transfer as text shows in the first bytes.
constexpr std::array<char, 8> kMagic{'T', 'E', 'R', 'C', 'E', 'L', '\r', '\n'};
constexpr uint64_t kVersion = 1;

struct Header {
  std::array<char, 8> magic = kMagic;
  uint64_t version = kVersion;
  uint64_t description_bytes = 0;
  uint64_t file_bytes = 0;
};

using Checksum = XXH64_hash_t;

}  // namespace

void encode_engine_file(const Model& model, const std::function<void(const void*, size_t)>& write) {
  const stored::Parts parts = stored::split(model);
  Header header{.description_bytes = parts.description.size(), .file_bytes = sizeof(Checksum)};
  std::vector<std::span<const std::byte>> sections{std::as_bytes(std::span(&header, 1)),
                                                   std::as_bytes(std::span(parts.description))};
  for (const Tensor& tensor : parts.weights) sections.emplace_back(tensor.data(), tensor.byte_size());
  for (const auto& section : sections) header.file_bytes += round_up(section.size(), kAlignment);

  XXH3_state_t hash{};
  XXH3_64bits_reset(&hash);
  const auto put = [&](const void* data, size_t size) {
    if (size == 0) return;
    XXH3_64bits_update(&hash, data, size);
    write(data, size);
  };
  constexpr std::array<char, kAlignment> kZeros{};
  for (const auto& section : sections) {
    put(section.data(), section.size());
    put(kZeros.data(), round_up(section.size(), kAlignment) - section.size());
  }
  const Checksum checksum = XXH3_64bits_digest(&hash);
  write(&checksum, sizeof(checksum));
}

void write_engine_file(const std::filesystem::path& path, const Model& model) {
  write_atomically(path, [&](std::ostream& stream) {
    encode_engine_file(model, [&](const void* data, size_t size) {
      stream.write(static_cast<const char*>(data), static_cast<std::streamsize>(size));
    });
  });
}

Model read_engine_file(const FileBytes& file) {
  const std::span<const std::byte> bytes = file.bytes;
  require(file.text().starts_with({kMagic.data(), kMagic.size()}), "not a Tercel engine");
  require(bytes.size() >= kAlignment + sizeof(Checksum), "the engine is cut short; copy or build it again");
  Header header;
  std::memcpy(&header, bytes.data(), sizeof(header));
  require(header.version == kVersion,
          "the engine has format version {} and this Tercel reads version {}; update Tercel, or build the engine again",
          header.version, kVersion);
  require(header.file_bytes == bytes.size(), "the engine has {} bytes in place of {}; copy or build it again",
          bytes.size(), header.file_bytes);

  const auto content = bytes.first(bytes.size() - sizeof(Checksum));
  Checksum checksum = 0;
  std::memcpy(&checksum, bytes.last(sizeof(Checksum)).data(), sizeof(checksum));
  require(checksum == XXH3_64bits(content.data(), content.size()),
          "the engine's checksum does not match, so it has been altered; copy or build it again");

  const auto sections = content.subspan(kAlignment);
  require(sections.size() % kAlignment == 0 && header.description_bytes <= sections.size(), "the header is damaged");
  return stored::join(sections.first(header.description_bytes),
                      {sections.subspan(round_up(header.description_bytes, kAlignment)), file.owner});
}

}  // namespace tercel
