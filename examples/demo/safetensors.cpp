#include "safetensors.hpp"

#include <cstring>
#include <nlohmann/json.hpp>

#include "base/fail.hpp"
#include "base/files.hpp"

namespace tercel::demo {

// The file is the size of a JSON index, the index, and the elements.
std::map<std::string, Tensor> read_safetensors(const std::filesystem::path& path) {
  const FileBytes file = map_file(path);
  const auto part = [&](uint64_t start, uint64_t size) {
    require(start <= file.bytes.size() && size <= file.bytes.size() - start, "{}: truncated", path.string());
    return file.text().substr(start, size);
  };
  uint64_t index_size = 0;
  std::memcpy(&index_size, part(0, sizeof index_size).data(), sizeof index_size);
  const auto index = nlohmann::json::parse(part(sizeof index_size, index_size));

  std::map<std::string, Tensor> tensors;
  for (const auto& [name, entry] : index.items()) {
    if (entry.value("dtype", "") != "F32") continue;
    Tensor& tensor = tensors[name] = Tensor(DataType::Float32, entry.at("shape").get<Shape>());
    const uint64_t start = sizeof index_size + index_size + entry.at("data_offsets").at(0).get<uint64_t>();
    part(start, tensor.byte_size()).copy(tensor.data<char>(), tensor.byte_size());
  }
  return tensors;
}

}  // namespace tercel::demo
