#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <vector>

#include "media/image.hpp"
#include "tercel/flow.hpp"

namespace tercel::flow {

/// A length that few of the vectors exceed, and at least one pixel.
float typical_reach(const FlowField& field);

/// Middlebury's colours: the hue is the direction, and the saturation the length, full at `reach`. Unknown is black.
media::Image paint(const FlowField& field, float reach);

/// `format` is one of libpng's PNG_FORMAT constants.
std::vector<uint8_t> encode_png(const void* pixels, int width, int height, uint32_t format);
std::vector<uint8_t> encode_png(const media::Image& image);
void write_png(const std::filesystem::path& path, std::span<const uint8_t> png);

}  // namespace tercel::flow
