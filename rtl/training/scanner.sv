// Goes through a layer's inputs, one a cycle, and offers the rows of those that are not zero. To rectify is to skip the
// negative ones too. A bias is one more row, whose input is 1.
module scanner
  import configuration::*, training_types::*;
(
    input logic clock,
    input logic reset,

    input  logic        start,
    input  descriptor_t layer,
    output logic        busy,

    output logic                read,
    output place_t              read_place,
    input  number_t [LANES-1:0] read_data,

    output logic valid,
    input  logic ready,
    output row_t row
);
  logic scanning, scanned;
  field_t index;
  address_t address;
  place_t word;
  logic [$clog2(PORTS)-1:0] port;
  logic [$clog2(SLOTS)-1:0] slot;
  row_t pending;

  wire at_bias = index == layer.rows;
  wire number_t x = pending.is_bias ? pending.x : read_data[pending.lane];
  wire is_skipped = x[FRACTION_BITS+:EXPONENT_BITS] == 0 || (layer.rectifies && x[NUMBER_BITS-1]);

  assign read = !valid || ready;
  assign read_place = place_t'(layer.inputs) + word;
  assign busy = scanning || scanned || valid;

  always_ff @(posedge clock) begin
    if (read) begin
      if (at_bias) scanning <= 0;
      index <= index + 1;
      address <= address + address_t'(layer.output_words);
      slot <= slot + 1;
      if (slot == '1) begin
        if (word == place_t'(layer.input_words) - 1'b1) {port, word} <= {port + 1'b1, place_t'(0)};
        else word <= word + 1;
      end

      scanned <= scanning && (!at_bias || layer.biased);
      pending <= '{address: address, x: ONE, is_bias: at_bias, lane: {port, slot}, word: word};

      valid <= scanned && !is_skipped;
      row <= pending;
      row.x <= x;
    end
    if (start) begin
      scanning <= 1;
      address <= layer.weights[31-:$bits(address_t)];
      {index, port, word, slot} <= '0;
    end
    if (reset) {scanning, scanned, valid} <= '0;
  end

  wire unused = ^layer;
endmodule
