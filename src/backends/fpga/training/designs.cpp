#include "backends/fpga/training/designs.hpp"

#include <algorithm>

#include "backends/fpga/training/formats.hpp"
#include "base/fail.hpp"

namespace tercel::fpga {

std::unique_ptr<Rtl> make_zybo_train_rtl();
std::unique_ptr<Rtl> make_zybo_train16_rtl();

namespace training {
namespace {

Design design_for(std::string_view name, uint32_t exponent_bits, uint32_t fraction_bits,
                  std::unique_ptr<Rtl> (*make_rtl)()) {
  Design design{
      name, {kPorts, kWordBytes / kPorts, 16}, {kCore, exponent_bits, fraction_bits, kVectorNumbers}, 100, make_rtl};
  design.make_twin = [format = format_of(design)] { return make_twin(format); };
  return design;
}

}  // namespace

FloatFormat format_of(const Design& design) {
  return {static_cast<int>(design.identity[1]), static_cast<int>(design.identity[2]), true};
}

std::shared_ptr<Driver> open_core(std::string_view device, std::optional<FloatFormat> format,
                                  const BoardOptions& options) {
  const std::array listed{design_for("zybo_train", 8, 23, make_zybo_train_rtl),
                          design_for("zybo_train16", 6, 9, make_zybo_train16_rtl)};
  if (!format) return Driver::open(device, options.design.empty() ? std::span(listed).first(1) : listed, options);

  const Design wanted = design_for("custom", format->exponent_bits, format->fraction_bits, nullptr);
  const auto* found = std::ranges::find(listed, wanted.identity, &Design::identity);
  require(found != listed.end() || device != "fpga-sim",
          "fpga-sim has the training core in fp32 and e6m9, not e{}m{}; fpga-model has every format",
          format->exponent_bits, format->fraction_bits);
  const Design& design = found != listed.end() ? *found : wanted;
  require(options.design.empty() || options.design == design.name,
          "in training, --precision chooses the design, and has chosen {}, not the fpga.design {}", design.name,
          options.design);
  return Driver::open(device, {&design, 1}, options);
}

}  // namespace training
}  // namespace tercel::fpga
