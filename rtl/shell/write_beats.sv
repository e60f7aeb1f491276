// An AXI write data channel. Marks each burst's last beat; once the core has stopped, it fills the bursts that were
// announced with beats that write nothing.
module write_beats
  import shell_types::*;
(
    input logic clock,
    input logic reset,
    input logic running,

    output logic       room,
    input  logic       issued,
    input  logic [7:0] length,

    input  logic     valid,
    output logic     ready,
    input  beat_t    data,
    input  strobes_t strobes,

    output logic     wvalid,
    input  logic     wready,
    output beat_t    wdata,
    output strobes_t wstrb,
    output logic     wlast
);
  logic [7:0] lengths[4];
  logic [2:0] head, tail;  // With one bit more than an index, to tell full from empty.
  logic [7:0] sent;

  wire takes = ready && (valid || !running);
  wire is_last = sent == lengths[head[1:0]];

  assign room  = tail != (head ^ 3'b100);
  assign ready = head != tail && (!wvalid || wready);

  always_ff @(posedge clock) begin
    if (issued) begin
      lengths[tail[1:0]] <= length;
      tail <= tail + 1;
    end
    if (takes) begin
      wdata <= data;
      wstrb <= running ? strobes : '0;
      wlast <= is_last;
      sent  <= is_last ? 0 : sent + 1;
      head  <= head + 3'(is_last);
    end
    wvalid <= takes || (wvalid && !wready);
    if (reset) {head, tail, sent, wvalid} <= '0;
  end
endmodule
