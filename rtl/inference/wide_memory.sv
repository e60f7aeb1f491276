// A memory that is loaded a beat at a time, and read WORD_BYTES at a time.
module wide_memory
  import configuration::*, shell_types::*, inference_types::*;
#(
    parameter int BYTES = 1024,
    parameter int WORD_BYTES = SIDE
) (
    input  logic                    clock,
    input  logic                    write,
    input  field_t                  write_address,
    input  beat_t                   write_data,
    input  logic                    read,
    input  field_t                  read_address,
    output logic [8*WORD_BYTES-1:0] read_data
);
  localparam int WORDS = BYTES / WORD_BYTES;
  localparam int PARTS = WORD_BYTES / BEAT_BYTES;
  typedef logic [$clog2(WORDS)-1:0] address_t;

  ram #(WORDS, PARTS, 8 * BEAT_BYTES) ram (
      .*,
      .write(PARTS'(write) << (write_address % field_t'(PARTS))),
      .write_address(address_t'(write_address / field_t'(PARTS))),
      .write_data({PARTS{write_data}}),
      .read_address(address_t'(read_address))
  );

  wire unused = ^read_address;
endmodule
