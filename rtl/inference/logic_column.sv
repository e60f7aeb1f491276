// One filter's multipliers for the first ROWS channels, made of LUTs.
//
// A weight is four digits of two bits, and each picks a multiple of the input, which all filters share. Picking and
// adding take one LUT a bit, so each digit has a sum of its own, and the four are weighted only at the end.
// The sum appears ROWS + 2 cycles after row 0 has seen its input.
module logic_column
  import configuration::*, inference_types::*;
#(
    parameter int ROWS = 1
) (
    input  logic            clock,
    input  logic            enable,
    input  logic [ROWS-1:0] load,
    input  logic [     7:0] weight,
    row_inputs              inputs,
    output dot_t            sum
);
  // Every addition is written a - ~b, which is a + b + 1: a subtraction keeps its operands in order, and only the
  // second can share the adder's LUTs.
  localparam int LARGEST_TERM = TOP_DIGIT_BIAS + 255 + 1;
  localparam int EXCESS = (ROWS - 1) * (1 + 4 + 16 + 64) + ROWS * TOP_DIGIT_BIAS * 64;

  for (genvar d = 0; d < 4; d++) begin : place
    for (genvar r = 0; r < ROWS; r++) begin : row
      localparam int BITS = $clog2((r + 1) * LARGEST_TERM + 1);
      logic [1:0] digit;
      logic [BITS-1:0] total;

      wire [BITS-1:0] multiple = BITS'(inputs.multiples[r][{d == 3, digit}]);

      if (r == 0) begin : first
        always_ff @(posedge clock) if (enable) total <= multiple;
      end else begin : later
        always_ff @(posedge clock) if (enable) total <= BITS'(row[r-1].total) - ~multiple;
      end
      always_ff @(posedge clock) if (load[r]) digit <= weight[2*d+:2];
    end
    wire dot_t all = DOT_BITS'(row[ROWS-1].total);
  end

  dot_t lower, upper, whole;

  always_ff @(posedge clock) begin
    if (enable) begin
      lower <= place[0].all + (place[1].all << 2);
      upper <= place[2].all + (place[3].all << 2);
      whole <= lower + (upper << 4);
    end
  end
  assign sum = whole - DOT_BITS'(EXCESS);
endmodule
