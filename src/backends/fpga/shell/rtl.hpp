#pragma once

#include <cstddef>
#include <cstdint>

namespace tercel::fpga {

/// The AXI masters' pins. A flag has a bit for each port, and a response two; the others are arrays over the ports.
struct MasterPins {
  struct Address {
    const uint8_t* valid;
    uint8_t* ready;
    const void* address;
    const void* length;
  };

  Address ar;
  Address aw;
  uint8_t* rvalid;
  const uint8_t* rready;
  void* rdata;
  uint8_t* rresp;
  uint8_t* rlast;
  const uint8_t* wvalid;
  uint8_t* wready;
  const void* wdata;
  const void* wstrb;
  const uint8_t* wlast;
  uint8_t* bvalid;
  const uint8_t* bready;
  uint8_t* bresp;
};

/// The AXI4-Lite slave's.
struct RegisterPins {
  uint8_t& awvalid;
  const uint8_t& awready;
  uint8_t& awaddr;
  uint8_t& wvalid;
  const uint8_t& wready;
  uint32_t& wdata;
  uint8_t& wstrb;
  const uint8_t& bvalid;
  uint8_t& bready;
  const uint8_t& bresp;
  uint8_t& arvalid;
  const uint8_t& arready;
  uint8_t& araddr;
  const uint8_t& rvalid;
  uint8_t& rready;
  const uint32_t& rdata;
};

struct Pins {
  uint8_t& clock;
  uint8_t& not_reset;
  const uint8_t& interrupt;
  RegisterPins registers;
  MasterPins masters;
};

/// rtl/shell/shell.sv with some core, as Verilator has compiled it. CMake's tercel_verilate() makes these.
class Rtl {
 public:
  virtual ~Rtl() = default;

  [[nodiscard]] virtual Pins pins() = 0;
  /// Brings the outputs up to date with the inputs.
  virtual void evaluate() = 0;
};

}  // namespace tercel::fpga
