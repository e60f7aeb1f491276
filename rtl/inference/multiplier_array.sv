// SIDE x SIDE multipliers that keep their weights for a pass of SIDE pixels.
//
// Each cycle of a pass brings one pixel's channels and one channel's weights. Channel r of a pixel is held back r
// cycles, so row r gets its new weights just as the last pass leaves it: passes follow one another with no gap and
// no second set of weights. A pixel's sums appear SIDE + 3 cycles after it.
module multiplier_array
  import configuration::*, inference_types::*;
(
    input  logic  clock,
    input  logic  enable,
    input  logic  starts_pass,
    input  word_t pixel,
    input  word_t weights,
    output dot_t  sums[SIDE]
);
  logic [SIDE-1:1] later_loads;
  wire  [SIDE-1:0] load = {later_loads, starts_pass};

  always_ff @(posedge clock) later_loads <= enable ? load[SIDE-2:0] : '0;

  row_inputs inputs ();

  for (genvar r = 0; r < SIDE; r++) begin : row
    localparam logic [9:0] BIAS = 10'(TOP_DIGIT_BIAS);
    logic [7:0] x;
    logic [9:0] once, thrice, minus_twice, minus_once;

    if (r == 0) begin : first
      assign x = pixel[r];
    end else begin : later
      delay #(8, r) skew (.clock, .enable, .in(pixel[r]), .out(x));
    end

    always_ff @(posedge clock) begin
      if (enable) begin
        once <= 10'(x);
        thrice <= 10'(x) + 10'({x, 1'b0});
        minus_twice <= BIAS - 10'({x, 1'b0});
        minus_once <= BIAS - 10'(x);
      end
    end
    assign inputs.multiples[r] = '{0, once, once << 1, thrice, BIAS, BIAS | once, minus_twice, minus_once};
  end

  for (genvar f = 0; f < SIDE; f += 2) begin : columns
    dot_t both[2];

    filter_pair pair (.*, .weights(weights[f+:2]), .sums(both));
    assign sums[f]   = both[0];
    assign sums[f+1] = both[1];
  end
endmodule
