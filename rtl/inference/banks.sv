// The two memories for results. A computation has both ports of its own, and the mover those of the other.
module banks
  import configuration::*, shell_types::*, inference_types::*;
(
    input logic clock,
    input logic computing,
    input logic computed_bank,

    input  field_t residual_address,
    output unit_t  residual,
    input  logic   result_write,
    input  field_t result_address,
    input  unit_t  result,

    input  logic   moved_bank,
    input  logic   local_read,
    input  field_t local_read_address,
    output beat_t  local_read_data,
    input  logic   local_write,
    input  field_t local_write_address,
    input  beat_t  local_write_data
);
  localparam int WORDS = BANK_BYTES / BEAT_BYTES;
  localparam int PARTS = BEAT_BYTES / LANES;
  localparam int PART_SHIFT = $clog2(PARTS);
  typedef logic [$clog2(WORDS)-1:0] address_t;

  unit_t [PARTS-1:0] read_data[2];
  logic [PART_SHIFT-1:0] residual_part;

  for (genvar b = 0; b < 2; b++) begin : bank
    wire computed = computing && computed_bank == b;

    ram #(WORDS, PARTS, 8 * LANES) ram (
        .clock,
        .write(computed ? PARTS'(result_write) << result_address[PART_SHIFT-1:0]
                        : {PARTS{local_write && moved_bank == b}}),
        .write_address(address_t'(computed ? result_address >> PART_SHIFT : local_write_address)),
        .write_data(computed ? {PARTS{result}} : local_write_data),
        .read(computed || local_read),
        .read_address(address_t'(computed ? residual_address >> PART_SHIFT : local_read_address)),
        .read_data(read_data[b])
    );
  end

  always_ff @(posedge clock) residual_part <= residual_address[PART_SHIFT-1:0];
  assign residual = read_data[computed_bank][residual_part];
  assign local_read_data = read_data[moved_bank];
endmodule
