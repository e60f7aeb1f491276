#include "backends/fpga/inference/fpga_backend.hpp"

#include "backends/fpga/inference/jobs.hpp"
#include "backends/fpga/inference/lowering.hpp"
#include "backends/fpga/inference/plan.hpp"
#include "model/settings.hpp"

namespace tercel::fpga {
namespace {

/// In the order of Savings.
constexpr std::array<std::string_view, 3> kSwitches{"fpga.shared-concat", "fpga.buffer-reuse", "fpga.on-chip-reuse"};

Savings savings_from(const std::map<std::string, std::string>& settings) {
  const auto is_on = [&](std::string_view key) {
    const auto found = settings.find(std::string(key));
    return found == settings.end() || choose(key, found->second, {"off", "on"}) == 1;
  };
  return {is_on(kSwitches[0]), is_on(kSwitches[1]), is_on(kSwitches[2])};
}

class FpgaBackend final : public Backend {
 public:
  FpgaBackend(std::string device, const BoardOptions& options, const Savings& savings)
      : device_(std::move(device)),
        driver_(Driver::open(device_, inference_designs(), options)),
        machine_{Geometry::of(driver_->design().identity, driver_->design().bus),
                 options.bytes_per_cycle(driver_->design()), static_cast<double>(options.ddr_latency)},
        savings_(savings) {}

  [[nodiscard]] std::string_view name() const override { return device_; }
  [[nodiscard]] std::optional<Coprocessor> coprocessor() const override {
    return Coprocessor{machine_.side * machine_.side, driver_->design().clock_mhz, device_ == "fpga-sim"};
  }
  [[nodiscard]] Int8Rules int8_rules() const override { return {.least_share = 1, .byte_residuals = true}; }
  void prepare(Graph& graph) const override { lower_for_core(graph, machine_); }
  [[nodiscard]] bool accepts(const Node& node) const override { return core_takes(node, machine_); }
  [[nodiscard]] std::unique_ptr<Plan> compile(Graph graph) const override {
    return make_plan(graph, driver_, machine_, savings_);
  }
  [[nodiscard]] std::unique_ptr<Lane> make_lane() const override { return std::make_unique<Lane>(); }

 private:
  std::string device_;
  std::shared_ptr<Driver> driver_;
  Machine machine_;
  Savings savings_;
};

}  // namespace
}  // namespace tercel::fpga

bool tercel::is_fpga(std::string_view device) { return fpga::Driver::has_device(device); }

std::unique_ptr<tercel::Backend> tercel::make_fpga_backend(const std::string& device,
                                                           const std::map<std::string, std::string>& settings) {
  return std::make_unique<fpga::FpgaBackend>(device, fpga::BoardOptions::from(settings, fpga::kSwitches),
                                             fpga::savings_from(settings));
}
