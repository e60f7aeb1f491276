#pragma once

#include <cstddef>
#include <cstdint>

/// What Tercel refuses at once, so that a damaged file cannot exhaust the machine.
namespace tercel::limits {

inline constexpr size_t kRank = 16;
inline constexpr int64_t kTensorElements = (int64_t{1} << 31) - 1;
inline constexpr size_t kNodes = 1'000'000;
inline constexpr int kNesting = 32;

/// What protobuf can address. Larger models keep their weights as external data.
inline constexpr size_t kOnnxFileBytes = (size_t{1} << 31) - 1;
/// The memory for a decoded file, its weights aside.
inline constexpr size_t kModelStructureBytes = size_t{512} << 20;
/// The text of a Darknet .cfg or a Keras configuration, and the layers in it.
inline constexpr size_t kDescriptionBytes = size_t{16} << 20;
inline constexpr size_t kLayers = 100'000;
/// Weights that a file stands for without holding them, such as the zeros of sparse tensors.
inline constexpr size_t kImpliedBytes = size_t{1} << 30;
/// Compressed weights may unpack to kUnpackedBytes plus kUnpackedRatio times the size of their file.
inline constexpr size_t kUnpackedBytes = size_t{64} << 20;
inline constexpr size_t kUnpackedRatio = 16;
/// The processor time for reading a Keras model.
inline constexpr unsigned kKerasSeconds = 60;

}  // namespace tercel::limits
