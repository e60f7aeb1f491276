#include "backends/fpga/inference/designs.hpp"

#include "backends/fpga/inference/formats.hpp"

namespace tercel::fpga {

std::unique_ptr<Rtl> make_ultra96_rtl();
std::unique_ptr<Rtl> make_zybo_rtl();

std::span<const Design> inference_designs() {
  constexpr uint32_t kKib = 1024;
  const auto with_twin = [](Design design) {
    design.make_twin = [geometry = Geometry::of(design.identity, design.bus)] { return make_inference_twin(geometry); };
    return design;
  };
  static const std::array designs{
      with_twin({"ultra96",
                 {1, 16, 64},
                 {kInferenceCore, 32, 8, 320 * kKib, 320 * kKib, 32 * kKib, 256},
                 250,
                 make_ultra96_rtl}),
      with_twin(
          {"zybo", {2, 8, 16}, {kInferenceCore, 8, 4, 64 * kKib, 96 * kKib, 16 * kKib, 128}, 100, make_zybo_rtl})};
  return designs;
}

}  // namespace tercel::fpga
