#pragma once

#include <filesystem>
#include <vector>

#include "tercel/flow.hpp"

namespace tercel::flow {

/// A flow field that owns its vectors. Unknown ones are NaN.
struct Field {
  int width = 0;
  int height = 0;
  std::vector<float> uv;

  operator FlowField() const { return {width, height, uv}; }
};

/// Middlebury's .flo, or KITTI's 16-bit .png.
Field read_field(const std::filesystem::path& path);

void write_flo(const std::filesystem::path& path, const FlowField& field);
/// Vectors past the format's 512 pixels are marked as unknown.
void write_kitti(const std::filesystem::path& path, const FlowField& field);

}  // namespace tercel::flow
