// Adds up the lanes' parts of a dot product, one after another, while the lanes go on to the next row. It can start
// every LANES * ADDER_CYCLES cycles.
module gatherer
  import configuration::*, training_types::*;
(
    input logic clock,
    input logic reset,

    input logic                start,
    input number_t [LANES-1:0] parts,
    input lane_t               lane,
    input place_t              place,

    output logic    busy,
    output logic    writes,
    output number_t sum,
    output lane_t   sum_lane,
    output place_t  sum_place
);
  number_t [LANES-1:0] held;
  lane_t turn, held_lane;
  place_t held_place;
  logic [ADDER_CYCLES-1:0] phase;  // One-hot; the adder takes a part at bit 0.
  logic [ADDER_CYCLES-1:0] ending;

  wire adds_last = phase[0] && turn == '1;

  float_adder #(.E(EXPONENT_BITS), .M(FRACTION_BITS)) adder (.clock, .a(turn == 0 ? '0 : sum), .b(held[turn]), .sum);

  assign busy   = phase != 0 || ending != 0;
  assign writes = ending[ADDER_CYCLES-1];

  always_ff @(posedge clock) begin
    phase  <= start ? 1 : adds_last ? 0 : {phase[ADDER_CYCLES-2:0], phase[ADDER_CYCLES-1]};
    ending <= {ending[ADDER_CYCLES-2:0], adds_last};
    if (start) {held, held_lane, held_place} <= {parts, lane, place};
    if (phase[0]) turn <= turn + 1;
    if (adds_last) {sum_lane, sum_place} <= {held_lane, held_place};
    if (reset) {phase, ending, turn} <= '0;
  end
endmodule
