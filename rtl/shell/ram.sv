// A memory with a port for writing any of a word's PARTS, and one for reading whole words a cycle later.
module ram #(
    parameter int WORDS = 2,
    parameter int PARTS = 1,
    parameter int PART_BITS = 8
) (
    input logic clock,

    input logic [PARTS-1:0]                write,
    input logic [$clog2(WORDS)-1:0]        write_address,
    input logic [PARTS-1:0][PART_BITS-1:0] write_data,

    input  logic                            read,
    input  logic [$clog2(WORDS)-1:0]        read_address,
    output logic [PARTS-1:0][PART_BITS-1:0] read_data
);
  for (genvar p = 0; p < PARTS; p++) begin : part
    // No user needs a word in the cycle in which it is written.
    (* no_rw_check *) logic [PART_BITS-1:0] words[WORDS];

    always_ff @(posedge clock) begin
      if (read) read_data[p] <= words[read_address];
      if (write[p]) words[write_address] <= write_data[p];
    end
  end
endmodule
