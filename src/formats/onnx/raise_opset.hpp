#pragma once

#include "model/model.hpp"

namespace tercel::onnx {

/// An ONNX file has one opset, and quantising adds nodes of opset 13. If a body has both those and older ones, this
/// rewrites the older.
Model::Body with_one_opset(Model::Body body);

}  // namespace tercel::onnx
