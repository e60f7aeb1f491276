#pragma once

#include <cstddef>
#include <span>

#include "formats/onnx/schema.pb.h"

namespace tercel::onnx {

/// Decodes a file into `arena`, with bounds on the memory and the stack that a damaged one can take.
ModelProto& decode(std::span<const std::byte> bytes, google::protobuf::Arena& arena);

}  // namespace tercel::onnx
