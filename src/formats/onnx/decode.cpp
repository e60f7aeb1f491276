#include "formats/onnx/decode.hpp"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/wire_format_lite.h>

#include "base/fail.hpp"
#include "base/limits.hpp"

namespace tercel::onnx {
namespace {

namespace protobuf = google::protobuf;

/// Two bytes of a file can decode to a message of two hundred. This stream ends once the arena outgrows its allowance.
class MeteredStream final : public protobuf::io::ZeroCopyInputStream {
 public:
  MeteredStream(const void* data, int size, const protobuf::Arena& arena)
      : stream_(data, size, kPieceBytes), arena_(&arena) {}

  bool Next(const void** data, int* size) override {
    overdrawn_ = overdrawn_ || arena_->SpaceAllocated() > limits::kModelStructureBytes + kExpansion * ByteCount();
    return !overdrawn_ && stream_.Next(data, size);
  }
  void BackUp(int count) override { stream_.BackUp(count); }
  bool Skip(int count) override { return stream_.Skip(count); }
  [[nodiscard]] int64_t ByteCount() const override { return stream_.ByteCount(); }

  [[nodiscard]] bool overdrawn() const { return overdrawn_; }

 private:
  static constexpr int kPieceBytes = 1 << 19;
  static constexpr uint64_t kExpansion = 4;  // Room for weights that are stored as lists of numbers.

  protobuf::io::ArrayInputStream stream_;
  const protobuf::Arena* arena_;
  bool overdrawn_ = false;
};

/// Steps over the outermost fields, which finds a truncated file without reading its weights.
bool is_whole(const uint8_t* data, int size) {
  protobuf::io::CodedInputStream stream(data, size);
  return protobuf::internal::WireFormatLite::SkipMessage(&stream) && stream.ConsumedEntireMessage();
}

}  // namespace

ModelProto& decode(std::span<const std::byte> bytes, protobuf::Arena& arena) {
  require(bytes.size() <= limits::kOnnxFileBytes,
          "an ONNX file cannot exceed 2 GiB; save its weights as external data");
  const auto* data = reinterpret_cast<const uint8_t*>(bytes.data());
  const auto size = static_cast<int>(bytes.size());
  require(is_whole(data, size), "the file is cut short, or is not an ONNX model");

  ModelProto& model = *protobuf::Arena::CreateMessage<ModelProto>(&arena);
  MeteredStream metered(data, size, arena);
  protobuf::io::CodedInputStream stream(&metered);
  // A level of subgraphs is three levels of messages. The slack lets a later check name the limit.
  stream.SetRecursionLimit(6 * limits::kNesting);
  const bool parsed = model.MergeFromCodedStream(&stream);
  require(!metered.overdrawn(), "the model's nodes and names are past the limit of {} MiB",
          limits::kModelStructureBytes >> 20U);
  require(parsed, "the file is damaged, or its subgraphs are nested past the limit of {} levels", limits::kNesting);
  require(model.has_graph(), "the file holds no graph; it is cut short, or is not an ONNX model");
  return model;
}

}  // namespace tercel::onnx
