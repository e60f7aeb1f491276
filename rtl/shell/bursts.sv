// An AXI address channel. Cuts requests into bursts, and refuses any that would leave its window.
//
// No burst crosses a multiple of BURST_BEATS, and so none crosses a 4 KB boundary.
module bursts
  import configuration::*, shell_types::*;
#(
    parameter bit WRITES = 0
) (
    input logic clock,
    input logic reset,
    input logic running,
    input window_t program_window,
    input window_t data_window,

    input  logic     request_valid,
    output logic     request_ready,
    input  request_t request,

    input  logic       room,       // The data channel can take another burst.
    output logic       issued,     // One is put on the bus at this edge,
    output logic [7:0] length,     // of this many beats, less one.
    input  logic       completed,
    output logic       outside,
    output logic       idle,       // Every request has been carried out.

    output logic        axvalid,
    input  logic        axready,
    output logic [31:0] axaddr,
    output logic [ 7:0] axlen
);
  localparam logic [7:0] LONGEST = 8'(BURST_BEATS - 1);

  logic pending;
  logic in_data;
  logic [30:BEAT_SHIFT] place;
  logic [19:0] left;  // Beats, less one.
  logic [5:0] in_flight;

  wire window_t window = WRITES || in_data ? data_window : program_window;
  wire [7:0] to_boundary = ~place[BEAT_SHIFT+:8] & LONGEST;
  wire is_last = left <= 20'(to_boundary);

  assign length = (is_last ? left[7:0] : to_boundary) & LONGEST;
  assign outside = pending && (place[30:PAGE_SHIFT] >= window.pages || (WRITES && !in_data));
  assign issued = running && pending && !outside && room && in_flight != '1 && (!axvalid || axready);
  assign request_ready = !pending || (issued && is_last);
  assign idle = !pending && in_flight == 0;

  always_ff @(posedge clock) begin
    if (request_ready) begin
      pending <= request_valid && request.beats != 0;
      {in_data, place} <= request.address[31:BEAT_SHIFT];
      left <= request.beats - 1;
    end else if (issued) begin
      place <= (place | $bits(place)'(LONGEST)) + 1;
      left  <= left + ~20'(to_boundary);
    end
    if (!running) pending <= 0;

    if (issued) begin
      axaddr <= {window.first_page + {1'b0, place[30:PAGE_SHIFT]}, place[PAGE_SHIFT-1:BEAT_SHIFT], BEAT_SHIFT'(0)};
      axlen  <= length;
    end
    axvalid   <= !reset && (issued || (axvalid && !axready));
    in_flight <= reset ? 0 : in_flight + 6'(issued) - 6'(completed);
  end

  wire unused = ^request.address[BEAT_SHIFT-1:0];
endmodule
