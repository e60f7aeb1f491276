#include "train/checkpoint.hpp"

#include <algorithm>
#include <span>

#include "base/fail.hpp"
#include "formats/engine_file/engine_file.hpp"

namespace tercel::train {
namespace {

constexpr std::string_view kIdentity = "tercel.training";

std::string key(std::string_view name, size_t index = 0) { return fmt::format("{}.{}.{}", kIdentity, name, index); }

/// Records that consist of doubles, as rows.
template <typename Record>
Tensor as_rows(std::span<const Record> records) {
  Tensor rows(DataType::Float64, {std::ssize(records), sizeof(Record) / sizeof(double)});
  std::ranges::copy(std::as_bytes(records), rows.data());
  return rows;
}

template <typename Record>
std::vector<Record> from_rows(const Tensor& rows) {
  require(rows.type() == DataType::Float64 && rows.shape().size() == 2 &&
              rows.shape()[1] * sizeof(double) == sizeof(Record),
          "the checkpoint is malformed");
  std::vector<Record> records(rows.shape()[0]);
  std::copy_n(rows.data(), rows.byte_size(), std::as_writable_bytes(std::span(records)).data());
  return records;
}

}  // namespace

void write_checkpoint(const std::filesystem::path& path, const Checkpoint& checkpoint, Model model) {
  auto& constants = model.body.constants;
  model.metadata[std::string(kIdentity)] = checkpoint.identity;
  constants[key("numbers")] = as_rows(std::span(&checkpoint.numbers, 1));
  constants[key("losses")] = as_rows(std::span(checkpoint.losses));
  constants[key("validations")] = as_rows(std::span(checkpoint.validations));
  for (size_t i = 0; i < checkpoint.state.size(); ++i) constants[key("state", i)] = checkpoint.state[i];
  for (size_t i = 0; i < checkpoint.best.size(); ++i) constants[key("best", i)] = checkpoint.best[i];
  write_engine_file(path, model);
}

Checkpoint read_checkpoint(const std::filesystem::path& path) {
  const FileBytes file = map_file(path);
  return within(path.string(), [&] {
    Model model = read_engine_file(file);
    auto& constants = model.body.constants;
    require(model.metadata.contains(kIdentity), "this engine is no checkpoint");
    const auto list = [&](std::string_view name) {
      std::vector<Tensor> tensors;
      while (constants.contains(key(name, tensors.size())))
        tensors.push_back(constants[key(name, tensors.size())].clone());
      return tensors;
    };
    return Checkpoint{.identity = model.metadata[std::string(kIdentity)],
                      .numbers = from_rows<Checkpoint::Numbers>(constants[key("numbers")]).at(0),
                      .state = list("state"),
                      .best = list("best"),
                      .losses = from_rows<std::array<double, 2>>(constants[key("losses")]),
                      .validations = from_rows<std::array<double, 3>>(constants[key("validations")])};
  });
}

void strip_checkpoint(Model& model) {
  std::erase_if(model.body.constants, [](const auto& entry) { return entry.first.starts_with(kIdentity); });
  model.metadata.erase(std::string(kIdentity));
}

}  // namespace tercel::train
