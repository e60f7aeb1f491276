#include <png.h>

#include <algorithm>
#include <csetjmp>
#include <string>

#include "base/fail.hpp"
#include "media/decoders.hpp"

namespace tercel::media {
namespace {

// libpng's simplified interface would apply gamma, which the pipelines that train networks do not.
class PngReader {
 public:
  explicit PngReader(std::span<const uint8_t> bytes) : unread_(bytes) {
    require(info_ != nullptr, "out of memory for a PNG decoder");
    png_set_read_fn(state_, this, supply);
  }
  PngReader(const PngReader&) = delete;
  PngReader& operator=(const PngReader&) = delete;
  ~PngReader() { png_destroy_read_struct(&state_, &info_, nullptr); }

  Image read() {
    call([&] { png_read_info(state_, info_); });
    Image image(png_get_image_width(state_, info_), png_get_image_height(state_, info_));
    call([&] {
      png_set_expand(state_);
      png_set_strip_16(state_);
      png_set_strip_alpha(state_);
      png_set_gray_to_rgb(state_);
      png_set_bgr(state_);
      const int passes = png_set_interlace_handling(state_);
      png_read_update_info(state_, info_);
      for (int pass = 0; pass < passes; ++pass) {
        for (int y = 0; y < image.height(); ++y) png_read_row(state_, image.row(y), nullptr);
      }
      png_read_end(state_, info_);
    });
    png_bytep exif = nullptr;
    png_uint_32 exif_size = 0;
    png_get_eXIf_1(state_, info_, &exif_size, &exif);
    return upright(image, {exif, exif_size});
  }

 private:
  /// libpng reports errors by a long jump, so `step` holds nothing that has a destructor.
  template <typename Step>
  void call(Step step) {
    if (setjmp(png_jmpbuf(state_)) == 0) return step();
    fail("damaged PNG: {}", error_);
  }

  static void supply(png_structp state, png_bytep destination, size_t size) {
    std::span<const uint8_t>& unread = static_cast<PngReader*>(png_get_io_ptr(state))->unread_;
    if (size > unread.size()) png_error(state, "the file ends early");
    std::copy_n(unread.begin(), size, destination);
    unread = unread.subspan(size);
  }

  static void give_up(png_structp state, const char* message) {
    *static_cast<std::string*>(png_get_error_ptr(state)) = message;
    png_longjmp(state, 1);
  }

  static void ignore_warning(png_structp /*state*/, const char* /*message*/) {}

  std::span<const uint8_t> unread_;
  std::string error_;
  png_structp state_ = png_create_read_struct(PNG_LIBPNG_VER_STRING, &error_, give_up, ignore_warning);
  png_infop info_ = png_create_info_struct(state_);
};

}  // namespace

Image decode_png(std::span<const uint8_t> bytes) { return PngReader(bytes).read(); }

}  // namespace tercel::media
