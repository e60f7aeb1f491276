#pragma once

/// The names that reading and writing a tub share.
namespace tercel::data::tub_format {

inline constexpr const char* kManifest = "manifest.json";
inline constexpr const char* kImageFolder = "images";

inline constexpr const char* kIndex = "_index";
inline constexpr const char* kImage = "cam/image_array";
inline constexpr const char* kSteering = "user/angle";
inline constexpr const char* kThrottle = "user/throttle";

}  // namespace tercel::data::tub_format
