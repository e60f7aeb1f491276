#include "formats/npy.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>
#include <numeric>
#include <ostream>

#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/host_device.hpp"
#include "base/numbers.hpp"
#include "formats/stored_tensor.hpp"
#include "formats/transposed.hpp"

// The file is the magic string, a version, the header's length, the header and the elements. The header is a Python
// literal: {'descr': '<f4', 'fortran_order': False, 'shape': (1, 3), }

namespace tercel {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr size_t kHeaderAlignment = 64;

// In the order of DataType. The ml_dtypes package saves bfloat16 as two opaque bytes.
constexpr std::array<std::string_view, 13> kTypeCodes{"f4", "f2", "V2", "f8", "i1", "i2", "i4",
                                                      "i8", "u1", "u2", "u4", "u8", "b1"};

/// Drops leading characters that are in `set`.
std::string_view skip(std::string_view text, std::string_view set) {
  return text.substr(std::min(text.find_first_not_of(set), text.size()));
}

/// The header from the value of `key` onwards.
std::string_view value_of(std::string_view header, std::string_view key) {
  const size_t start = header.find(key);
  require(start != std::string_view::npos, "the header has no '{}'", key);
  return skip(header.substr(start + key.size()), "'\": ");
}

DataType parse_type(std::string_view description) {
  const auto* found = std::ranges::find(kTypeCodes, skip(description, "<>|="));
  require(found != kTypeCodes.end(), "the array's type '{}' is not a real number, an integer or a boolean",
          description);
  return static_cast<DataType>(found - kTypeCodes.begin());
}

Shape parse_shape(std::string_view text) {
  Shape shape;
  // Python 2 wrote an L after long integers.
  for (text = skip(text, "( "); !text.starts_with(')'); text = skip(text, "L, ")) {
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), shape.emplace_back());
    require(error == std::errc(), "the header's shape is not a list of whole numbers");
    text.remove_prefix(end - text.data());
  }
  return shape;
}

void swap_bytes(Tensor& tensor) {
  const size_t width = size_of(tensor.type());
  for (size_t at = 0; at < tensor.byte_size(); at += width)
    std::reverse(tensor.data() + at, tensor.data() + at + width);
}

}  // namespace

Tensor parse_npy(std::span<const std::byte> bytes) {
  const std::string_view text = FileBytes{bytes}.text();
  constexpr size_t kLengthAt = kMagic.size() + 2;
  require(!text.starts_with("PK"), "this is a .npz archive; save each array with numpy.save");
  require(text.starts_with(kMagic) && text.size() >= kLengthAt + sizeof(uint32_t), "not a NumPy .npy file");
  const int version = std::to_integer<int>(bytes[kMagic.size()]);
  require(version >= 1 && version <= 3, "version {} of the .npy format is unknown", version);

  const size_t length_size = version == 1 ? sizeof(uint16_t) : sizeof(uint32_t);
  uint32_t length = 0;
  std::memcpy(&length, &bytes[kLengthAt], length_size);
  const std::string_view header = text.substr(kLengthAt + length_size, length);
  require(header.size() == length, "the file ends inside its header");

  std::string_view description = value_of(header, "descr");
  description = description.substr(0, description.find_first_of("'\""));
  const bool fortran_order = value_of(header, "fortran_order").starts_with("True");
  Shape shape = parse_shape(value_of(header, "shape"));
  if (fortran_order) std::ranges::reverse(shape);

  Tensor tensor = stored_tensor(parse_type(description), shape, {bytes.subspan(kLengthAt + length_size + length)});
  if (description.starts_with('>')) swap_bytes(tensor);
  if (!fortran_order) return tensor;
  std::vector<int64_t> reversed(shape.size());
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  return transposed(tensor, reversed);
}

Tensor read_npy(const std::filesystem::path& path) {
  const FileBytes file = map_file(path);
  return within(path.string(), [&] { return parse_npy(file.bytes); });
}

void write_npy(const std::filesystem::path& path, const Tensor& tensor) {
  const Tensor stored = tensor.type() == DataType::BFloat16 ? convert(tensor, DataType::Float32) : tensor;
  std::string dimensions;
  for (const int64_t dimension : stored.shape()) dimensions += fmt::format("{}, ", dimension);
  std::string header = fmt::format("{{'descr': '<{}', 'fortran_order': False, 'shape': ({}), }}",
                                   kTypeCodes.at(static_cast<size_t>(stored.type())), dimensions);
  constexpr size_t kHeaderAt = kMagic.size() + 2 + sizeof(uint16_t);
  header.resize(round_up(kHeaderAt + header.size() + 1, kHeaderAlignment) - kHeaderAt, ' ');
  header.back() = '\n';

  write_atomically(path, [&](std::ostream& stream) {
    stream << kMagic << '\1' << '\0' << static_cast<char>(header.size()) << static_cast<char>(header.size() >> 8U)
           << header;
    stream.write(stored.data<char>(), static_cast<std::streamsize>(stored.byte_size()));
  });
}

}  // namespace tercel
