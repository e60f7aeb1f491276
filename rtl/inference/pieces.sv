// The address of each piece of a transfer in turn.
module pieces
  import inference_types::*;
(
    input  logic        clock,
    input  logic        reset,
    input  logic        start,
    input  transfer_t   transfer,
    input  logic        next,
    output logic        valid,
    output logic [31:0] address
);
  field_t pieces_left, rows_left;
  logic [31:0] row_address;

  wire ends_row = pieces_left == 1;
  wire [31:0] following = ends_row ? row_address + transfer.row_step : address + transfer.piece_step;

  always_ff @(posedge clock) begin
    if (start) begin
      valid <= 1;
      {address, row_address} <= {2{transfer.address}};
      {pieces_left, rows_left} <= {transfer.pieces, transfer.rows};
    end else if (next) begin
      address <= following;
      pieces_left <= ends_row ? transfer.pieces : pieces_left - 1;
      if (ends_row) {row_address, rows_left, valid} <= {following, rows_left - 16'd1, rows_left != 1};
    end
    if (reset) valid <= 0;
  end

  wire unused = ^transfer;
endmodule
