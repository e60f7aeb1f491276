// The AXI4-Lite registers, as src/backends/fpga/shell/registers.hpp lists them. A write to one that cannot be written,
// or not during a run, or of less than a whole word, gets an error response and changes nothing.
module registers
  import configuration::*, shell_types::*;
(
    input logic clock,
    input logic reset,

    input  logic        awvalid,
    output logic        awready,
    input  logic [ 7:0] awaddr,
    input  logic        wvalid,
    output logic        wready,
    input  logic [31:0] wdata,
    input  logic [ 3:0] wstrb,
    output logic        bvalid,
    input  logic        bready,
    output logic [ 1:0] bresp,
    input  logic        arvalid,
    output logic        arready,
    input  logic [ 7:0] araddr,
    output logic        rvalid,
    input  logic        rready,
    output logic [31:0] rdata,
    output logic [ 1:0] rresp,

    output logic        start,
    output logic        stop,
    output logic        acknowledge,
    output window_t     program_window,
    output window_t     data_window,
    output logic [31:0] entry,

    input logic        busy,
    input logic        finished,
    input faults_t     faults,
    input logic [31:0] cycles,
    input logic [31:0] position,
    input identity_t   identity
);
  localparam logic [31:0] MAGIC = "TRCL";
  localparam logic [31:0] VERSION = 1;
  localparam logic [1:0] OKAY = 0, SLVERR = 2;

  typedef enum logic [5:0] {
    MAGIC_AT,
    VERSION_AT,
    BUS_AT,
    CONTROL_AT,
    STATUS_AT,
    CYCLES_AT,
    POSITION_AT,
    ENTRY_AT,
    PROGRAM_BASE_AT,
    PROGRAM_BYTES_AT,
    DATA_BASE_AT,
    DATA_BYTES_AT,
    IDENTITY_AT = 16
  } register_e;

  wire [5:0] written = awaddr[7:2];
  wire [5:0] read = araddr[7:2];
  wire allowed = wstrb == '1 && (written == CONTROL_AT || (written >= ENTRY_AT && written <= DATA_BYTES_AT && !busy));

  assign wready  = awready;
  assign arready = !rvalid;
  assign rresp   = OKAY;

  always_ff @(posedge clock) begin
    awready <= awvalid && wvalid && !awready && !bvalid;
    bvalid <= awready || (bvalid && !bready);
    {acknowledge, stop, start} <= '0;
    if (awready) bresp <= allowed ? OKAY : SLVERR;
    if (awready && allowed) begin
      case (written)
        CONTROL_AT: {acknowledge, stop, start} <= wdata[2:0];
        ENTRY_AT: entry <= wdata;
        PROGRAM_BASE_AT: program_window.first_page <= wdata[31:PAGE_SHIFT];
        PROGRAM_BYTES_AT: program_window.pages <= wdata[30:PAGE_SHIFT];
        DATA_BASE_AT: data_window.first_page <= wdata[31:PAGE_SHIFT];
        default: data_window.pages <= wdata[30:PAGE_SHIFT];
      endcase
    end

    rvalid <= rvalid ? !rready : arvalid;
    if (arready) begin
      case (read)
        MAGIC_AT: rdata <= MAGIC;
        VERSION_AT: rdata <= VERSION;
        BUS_AT: rdata <= {16'(BURST_BEATS), 8'(BEAT_BYTES), 8'(PORTS)};
        STATUS_AT: rdata <= 32'({faults, finished, busy});
        CYCLES_AT: rdata <= cycles;
        POSITION_AT: rdata <= position;
        default: rdata <= (read & ~6'd7) == IDENTITY_AT ? identity[read[2:0]] : 0;
      endcase
    end
    if (reset) {awready, bvalid, rvalid, program_window, data_window} <= '0;
  end

  wire unused = ^{awaddr[1:0], araddr[1:0]};
endmodule
