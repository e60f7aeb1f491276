#include <array>
#include <csetjmp>
#include <cstdio>
#include <string_view>
#include <vector>

// clang-format off: these need <cstdio>, and this order
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include "base/fail.hpp"
#include "media/decoders.hpp"

namespace tercel::media {
namespace {

constexpr int kExifMarker = JPEG_APP0 + 1;
constexpr std::string_view kExifSignature("Exif\0\0", 6);

class JpegReader {
 public:
  JpegReader() {
    state_.err = jpeg_std_error(&errors_);
    state_.client_data = &escape_;
    errors_.error_exit = give_up;
    errors_.emit_message = judge_warning;
  }
  JpegReader(const JpegReader&) = delete;
  JpegReader& operator=(const JpegReader&) = delete;
  ~JpegReader() { jpeg_destroy_decompress(&state_); }

  Image read(std::span<const uint8_t> bytes) {
    call([&] {
      jpeg_create_decompress(&state_);
      jpeg_mem_src(&state_, bytes.data(), bytes.size());
      jpeg_save_markers(&state_, kExifMarker, 0xFFFF);
      jpeg_read_header(&state_, TRUE);
    });
    Image image(state_.image_width, state_.image_height);
    const bool inks = state_.out_color_space == JCS_CMYK;
    if (!inks) state_.out_color_space = JCS_EXT_BGR;
    std::vector<uint8_t> ink_row(inks ? size_t{4} * state_.image_width : 0);

    call([&] {
      jpeg_start_decompress(&state_);
      for (int y = 0; y < image.height(); ++y) {
        uint8_t* row = inks ? ink_row.data() : image.row(y);
        jpeg_read_scanlines(&state_, &row, 1);
        if (inks) mix_inks(ink_row, image.row(y));
      }
    });
    return upright(image, exif());
  }

 private:
  /// libjpeg reports errors by a long jump, so `step` holds nothing that has a destructor.
  template <typename Step>
  void call(Step step) {
    if (setjmp(escape_) == 0) return step();
    std::array<char, JMSG_LENGTH_MAX> message{};
    errors_.format_message(reinterpret_cast<j_common_ptr>(&state_), message.data());
    fail("damaged JPEG: {}", message.data());
  }

  static void give_up(j_common_ptr state) { std::longjmp(*static_cast<std::jmp_buf*>(state->client_data), 1); }

  /// libjpeg only warns when it invents pixels. Other warnings are about the quirks of cameras, and harmless.
  static void judge_warning(j_common_ptr state, int /*level*/) {
    for (const int lost : {JWRN_JPEG_EOF, JWRN_HIT_MARKER, JWRN_HUFF_BAD_CODE, JWRN_MUST_RESYNC}) {
      if (state->err->msg_code == lost) give_up(state);
    }
  }

  /// JPEG files hold each ink inverted, as the share of light that it lets through.
  static void mix_inks(std::span<const uint8_t> cmyk, uint8_t* bgr) {
    for (size_t at = 0; at < cmyk.size(); at += 4) {
      for (const int ink : {2, 1, 0}) *bgr++ = (cmyk[at + ink] * cmyk[at + 3] + 127) / 255;
    }
  }

  [[nodiscard]] std::span<const uint8_t> exif() const {
    for (const jpeg_marker_struct* marker = state_.marker_list; marker != nullptr; marker = marker->next) {
      if (std::string_view(reinterpret_cast<const char*>(marker->data), marker->data_length)
              .starts_with(kExifSignature)) {
        return std::span(marker->data, marker->data_length).subspan(kExifSignature.size());
      }
    }
    return {};
  }

  jpeg_decompress_struct state_{};
  jpeg_error_mgr errors_{};
  std::jmp_buf escape_{};
};

}  // namespace

Image decode_jpeg(std::span<const uint8_t> bytes) { return JpegReader().read(bytes); }

}  // namespace tercel::media
