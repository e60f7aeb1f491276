// Gives the lanes their orders for one row after another, as its weights arrive.
module feeder
  import configuration::*, training_types::*;
(
    input logic        clock,
    input logic        reset,
    input descriptor_t layer,
    input logic        backward,

    input  logic has_row,
    input  row_t row,
    output logic ends_row,

    input  logic has_weights,
    output logic takes_weights,
    input  logic may_write,     // There is room for the updates that are under way, and for one more.
    input  logic may_announce,
    output logic announces,     // That the row will be written back.

    output place_t vector_place,
    output order_t order
);
  place_t word;
  logic dotted;  // This word has had its turn in the dot product.
  logic [$clog2(ADDER_CYCLES*LANES)-1:0] pause, row_pause;

  wire propagates = backward && layer.propagates && !row.is_bias;
  wire first = word == 0;
  wire last = word == place_t'(layer.output_words) - 1'b1;
  wire may_go = has_row && has_weights && pause == 0;
  wire dots = may_go && propagates && !dotted;

  assign takes_weights = may_go && !dots && (!backward || (may_write && (!first || may_announce)));
  assign announces = takes_weights && backward && first;
  assign ends_row = takes_weights && last;
  assign vector_place = place_t'(layer.outputs) + word;
  assign order = '{
          sums: takes_weights && !backward,
          dots: dots,
          updates: takes_weights && backward,
          first: first,
          last: last,
          lane: row.lane,
          place: backward ? place_t'(layer.errors) + row.word : vector_place
      };

  // A short row is followed by a pause: forward, until its sums are back in the memory; backward, for the gatherer.
  wire field_t least_words = backward ? field_t'(LANES) : field_t'(ENDS_AT + 1);
  wire is_short = layer.output_words < least_words;
  wire lane_t lacking = is_short ? lane_t'(least_words - layer.output_words) : 0;

  always_ff @(posedge clock) begin
    row_pause <= $bits(pause)'(!backward ? 32'(lacking) : layer.propagates ? ADDER_CYCLES * 32'(lacking) : 0);
    if (pause != 0) pause <= pause - 1;
    if (dots) dotted <= 1;
    if (takes_weights) begin
      dotted <= 0;
      word   <= last ? 0 : word + 1;
      // A dot product waits for the adder's last result.
      pause  <= (last ? row_pause : 0) + (propagates ? $bits(pause)'(ADDER_CYCLES - 2) : 0);
    end
    if (reset) {word, dotted, pause} <= '0;
  end

  wire unused = ^{layer, row};
endmodule
