// First in, first out, for 32 entries in distributed memory.
module queue #(
    parameter int BITS = 1
) (
    input logic clock,
    input logic reset,

    input  logic            push,
    input  logic [BITS-1:0] in,
    input  logic            pop,
    output logic [BITS-1:0] out,
    output logic            has_entry,
    output logic            has_room,
    output logic            half_empty
);
  (* ram_style = "distributed" *) logic [BITS-1:0] entries[32];
  logic [4:0] head, tail;
  logic [5:0] count;

  assign out = entries[head];
  assign has_entry = count != 0;
  assign has_room = !count[5];
  assign half_empty = count[5:4] == 0;

  always_ff @(posedge clock) begin
    if (push) entries[tail] <= in;
    if (push) tail <= tail + 1;
    if (pop) head <= head + 1;
    if (push != pop) count <= count + {{5{pop}}, 1'b1};
    if (reset) {head, tail, count} <= '0;
  end
endmodule
