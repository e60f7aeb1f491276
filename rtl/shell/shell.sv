// The top of every design: registers, an interrupt and PORTS AXI masters around a module named `core`.
//
// The core is held in reset except during a run. However a run ends, by the core's word, a fault or a stop, the bursts
// on the bus are completed before the interrupt is raised, so the next run starts clean.
module shell
  import configuration::*, shell_types::*;
(
    input  logic aclk,
    input  logic aresetn,
    output logic irq,

    input  logic        s_awvalid,
    output logic        s_awready,
    input  logic [ 7:0] s_awaddr,
    input  logic        s_wvalid,
    output logic        s_wready,
    input  logic [31:0] s_wdata,
    input  logic [ 3:0] s_wstrb,
    output logic        s_bvalid,
    input  logic        s_bready,
    output logic [ 1:0] s_bresp,
    input  logic        s_arvalid,
    output logic        s_arready,
    input  logic [ 7:0] s_araddr,
    output logic        s_rvalid,
    input  logic        s_rready,
    output logic [31:0] s_rdata,
    output logic [ 1:0] s_rresp,

    // Incrementing bursts of whole beats, all with one ID.
    output logic     [PORTS-1:0]       m_arvalid,
    input  logic     [PORTS-1:0]       m_arready,
    output logic     [PORTS-1:0][31:0] m_araddr,
    output logic     [PORTS-1:0][ 7:0] m_arlen,
    input  logic     [PORTS-1:0]       m_rvalid,
    output logic     [PORTS-1:0]       m_rready,
    input  beat_t    [PORTS-1:0]       m_rdata,
    input  logic     [PORTS-1:0][ 1:0] m_rresp,
    input  logic     [PORTS-1:0]       m_rlast,
    output logic     [PORTS-1:0]       m_awvalid,
    input  logic     [PORTS-1:0]       m_awready,
    output logic     [PORTS-1:0][31:0] m_awaddr,
    output logic     [PORTS-1:0][ 7:0] m_awlen,
    output logic     [PORTS-1:0]       m_wvalid,
    input  logic     [PORTS-1:0]       m_wready,
    output beat_t    [PORTS-1:0]       m_wdata,
    output strobes_t [PORTS-1:0]       m_wstrb,
    output logic     [PORTS-1:0]       m_wlast,
    input  logic     [PORTS-1:0]       m_bvalid,
    output logic     [PORTS-1:0]       m_bready,
    input  logic     [PORTS-1:0][ 1:0] m_bresp
);
  wire clock = aclk;
  wire reset = !aresetn;

  logic start, stop, acknowledge, busy, running, done, bad_descriptor;
  window_t program_window, data_window;
  logic [31:0] entry, cycles, core_position, position;
  faults_t   faults;
  identity_t identity;

  registers registers (
      .*,
      .awvalid(s_awvalid), .awready(s_awready), .awaddr(s_awaddr),
      .wvalid(s_wvalid), .wready(s_wready), .wdata(s_wdata), .wstrb(s_wstrb),
      .bvalid(s_bvalid), .bready(s_bready), .bresp(s_bresp),
      .arvalid(s_arvalid), .arready(s_arready), .araddr(s_araddr),
      .rvalid(s_rvalid), .rready(s_rready), .rdata(s_rdata), .rresp(s_rresp),
      .finished(irq)
  );

  logic [PORTS-1:0] read_request_valid, read_request_ready, read_ready, reads_idle, read_outside, read_error;
  logic [PORTS-1:0] write_request_valid, write_request_ready, write_valid, write_ready, writes_idle;
  logic [PORTS-1:0] write_outside, write_error;
  request_t [PORTS-1:0] read_request, write_request;
  beat_t [PORTS-1:0] write_data;
  strobes_t [PORTS-1:0] write_strobes;

  core core (.*, .reset(!running), .position(core_position), .read_valid(m_rvalid), .read_data(m_rdata));

  for (genvar p = 0; p < PORTS; p++) begin : port
    logic room, issued, unused_issued;
    logic [7:0] length, unused_length;

    bursts reads (
        .*,
        .request_valid(read_request_valid[p]), .request_ready(read_request_ready[p]), .request(read_request[p]),
        .room(1'b1), .issued(unused_issued), .length(unused_length),
        .completed(m_rvalid[p] && m_rready[p] && m_rlast[p]), .outside(read_outside[p]), .idle(reads_idle[p]),
        .axvalid(m_arvalid[p]), .axready(m_arready[p]), .axaddr(m_araddr[p]), .axlen(m_arlen[p])
    );
    bursts #(.WRITES(1)) writes (
        .*,
        .request_valid(write_request_valid[p]), .request_ready(write_request_ready[p]), .request(write_request[p]),
        .completed(m_bvalid[p]), .outside(write_outside[p]), .idle(writes_idle[p]),
        .axvalid(m_awvalid[p]), .axready(m_awready[p]), .axaddr(m_awaddr[p]), .axlen(m_awlen[p])
    );
    write_beats beats (
        .*,
        .valid(write_valid[p]), .ready(write_ready[p]), .data(write_data[p]), .strobes(write_strobes[p]),
        .wvalid(m_wvalid[p]), .wready(m_wready[p]), .wdata(m_wdata[p]), .wstrb(m_wstrb[p]), .wlast(m_wlast[p])
    );

    assign m_rready[p] = read_ready[p] || !running;
    assign m_bready[p] = 1;
    assign read_error[p] = m_rvalid[p] && m_rresp[p] != 0;
    assign write_error[p] = m_bvalid[p] && m_bresp[p] != 0;
  end

  wire faults_t raised = {
    stop, running && bad_descriptor, running && |{read_outside, write_outside}, |write_error, |read_error
  };

  always_ff @(posedge clock) begin
    if (acknowledge) irq <= 0;
    if (running) position <= core_position;
    if (busy) begin
      cycles <= cycles + 1;
      faults <= faults | raised;
      if (done || raised != 0) running <= 0;
      if (!running && &{reads_idle, writes_idle}) {busy, irq} <= 2'b01;
    end else if (start) begin
      {busy, running, irq} <= 3'b110;
      {cycles, faults} <= '0;
    end
    if (reset) {busy, running, irq, faults} <= '0;
  end
endmodule
