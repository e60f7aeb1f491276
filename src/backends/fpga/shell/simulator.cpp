#include "backends/fpga/shell/ddr.hpp"
#include "base/fail.hpp"

namespace tercel::fpga {
namespace {

class Simulator final : public Board {
 public:
  Simulator(std::unique_ptr<Rtl> rtl, const Design& design, const BoardOptions& options)
      : rtl_(std::move(rtl)),
        pins_(rtl_->pins()),
        memory_(options.buffer_bytes),
        ddr_(pins_.masters, memory_, design, options) {
    constexpr int kResetCycles = 16;
    RegisterPins& bus = pins_.registers;
    pins_.not_reset = bus.awvalid = bus.wvalid = bus.bready = bus.arvalid = bus.rready = 0;
    ddr_.drive();
    for (int cycle = 0; cycle < kResetCycles; ++cycle) set_clock(0), set_clock(1);
    pins_.not_reset = 1;
  }

  uint32_t read(Register which) override {
    RegisterPins& bus = pins_.registers;
    bus.araddr = static_cast<uint8_t>(which);
    Offer address{bus.arvalid, bus.arready};
    uint32_t value = 0;
    transact({&address}, bus.rvalid, bus.rready, [&] { value = bus.rdata; });
    return value;
  }

  void write(Register which, uint32_t value) override {
    RegisterPins& bus = pins_.registers;
    bus.awaddr = static_cast<uint8_t>(which);
    bus.wdata = value;
    bus.wstrb = 0xF;
    Offer address{bus.awvalid, bus.awready};
    Offer data{bus.wvalid, bus.wready};
    uint8_t response = 0;
    transact({&address, &data}, bus.bvalid, bus.bready, [&] { response = bus.bresp; });
    if (response != 0) fail("the FPGA refused a write to its register at {:#x}", bus.awaddr);
    if (which == Register::Control && (value & control::kStop) != 0) ddr_.wake();
  }

  void wait(uint64_t cycles) override {
    for (uint64_t cycle = 0; cycle < cycles && pins_.interrupt == 0; ++cycle) begin_cycle(), set_clock(1);
    ddr_.check_protocol();
    memory_.check_flushes();
  }

  SharedMemory& memory() override { return memory_; }

 private:
  struct Offer {
    uint8_t& valid;
    const uint8_t& ready;
    bool taken = false;
  };

  void set_clock(uint8_t level) {
    pins_.clock = level;
    rtl_->evaluate();
  }

  /// Leaves the pins as the next edge will see them.
  void begin_cycle() {
    ddr_.drive();
    set_clock(0);
    ddr_.sample();
  }

  /// Makes the offers on the register bus, and calls `receive` as the answer crosses.
  template <typename Receive>
  void transact(std::initializer_list<Offer*> offers, const uint8_t& valid, uint8_t& ready, const Receive& receive) {
    constexpr int kMostCycles = 10'000;
    for (int cycle = 0; cycle < kMostCycles; ++cycle) {
      for (Offer* offer : offers) offer->valid = !offer->taken && (offer->valid != 0 || !ddr_.stalls());
      ready = !ddr_.stalls();
      begin_cycle();
      for (Offer* offer : offers) offer->taken = offer->taken || (offer->valid != 0 && offer->ready != 0);
      const bool answered = valid != 0 && ready != 0;
      if (answered) receive();
      set_clock(1);
      if (answered) return;
    }
    fail("the FPGA's registers do not answer");
  }

  std::unique_ptr<Rtl> rtl_;
  Pins pins_;
  CachedMemory memory_;
  Ddr ddr_;
};

}  // namespace

std::unique_ptr<Board> make_simulator(const Design& design, const BoardOptions& options) {
  std::unique_ptr<Rtl> rtl = design.make_rtl();
  require(rtl != nullptr, "the device fpga-sim is absent: this Tercel was built without Verilator 5");
  return std::make_unique<Simulator>(std::move(rtl), design, options);
}

}  // namespace tercel::fpga
