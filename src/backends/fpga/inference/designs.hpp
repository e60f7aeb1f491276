#pragma once

#include "backends/fpga/shell/board.hpp"

namespace tercel::fpga {

/// The parameters of an inference core, as its file in rtl/designs names them.
struct Geometry {
  int64_t side = 0;
  int64_t lanes = 0;
  int64_t input_bytes = 0;
  int64_t weight_bytes = 0;
  int64_t bank_bytes = 0;
  int64_t filter_records = 0;
  int64_t beat_bytes = 0;

  static Geometry of(const Identity& words, const Bus& bus) {
    return {words[1], words[2], words[3], words[4], words[5], words[6], bus.beat_bytes};
  }
};

/// The Ultra96's, then the ZYBO's.
std::span<const Design> inference_designs();

Twin make_inference_twin(const Geometry& geometry);

}  // namespace tercel::fpga
