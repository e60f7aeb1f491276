// Turns one sum a cycle into a result. The number that ends a name is its stage.
//
//   argument  = (sum + offset) * sum factor
//   activated = intercept + slope * argument, from the table's segment; the outermost go on for ever
//   value     = activated * output factor, in 1/4096 of the output's step
//   level     = value + (residual - its zero) * its scale + zero, rounded and clamped
module lane
  import inference_types::*;
(
    input logic clock,
    input logic enable,

    input logic                        table_write,
    input logic [$clog2(SEGMENTS)-1:0] table_address,
    input segment_t                    table_data,

    input  sum_t               sum0,
    input  filter_t            filter0,
    input  logic               has_residual,
    input  logic        [ 7:0] residual6,
    output logic signed [26:0] value8,
    output logic        [ 7:0] zero8,
    output logic        [ 7:0] level10
);
  localparam int FRACTION = 12;

  // Each stage's part of the record reaches it together with the sum.
  factor_t sum_factor1, output_factor6;
  logic [7:0] residual_zero6, low9, high9;
  logic signed [17:0] residual_scale7;

  delay #(22, 1) to1 (.*, .in({filter0.sum_shift, filter0.sum_sign, filter0.sum_mantissa}), .out(sum_factor1));
  delay #(30, 6) to6 (
      .*,
      .in ({filter0.output_shift, 1'b0, filter0.output_mantissa, filter0.residual_zero}),
      .out({output_factor6, residual_zero6})
  );
  delay #(18, 7) to7 (.*, .in(filter0.residual_scale), .out(residual_scale7));
  delay #(8, 8) to8 (.*, .in(filter0.zero), .out(zero8));
  delay #(16, 9) to9 (.*, .in({filter0.low, filter0.high}), .out({low9, high9}));

  logic signed [31:0] centred1;
  logic signed [26:0] argument3, argument4, intercept4, intercept5;
  logic signed [17:0] slope4;
  logic signed [28:0] rise5, activated6;
  logic signed [8:0] residual7;
  logic signed [27:0] addend8;
  logic signed [15:0] rounded9;

  scaler #(32) to_argument (.*, .x(centred1), .factor(sum_factor1), .y(argument3));
  scaler #(29) to_value (.*, .x(activated6), .factor(output_factor6), .y(value8));

  // Segments are numbered in two's complement.
  localparam int INDEX_BITS = $clog2(SEGMENTS);
  wire [26:SEGMENT_SHIFT+INDEX_BITS-1] top = argument3[26:SEGMENT_SHIFT+INDEX_BITS-1];
  wire [INDEX_BITS-1:0] segment3 =
      top == '0 || top == '1 ? argument3[SEGMENT_SHIFT+:INDEX_BITS] : {top[26], {INDEX_BITS - 1{!top[26]}}};

  ram #(SEGMENTS, 1, 45) segments (
      .clock,
      .write(table_write), .write_address(table_address),
      .write_data({table_data.intercept[26:0], table_data.slope[17:0]}),
      .read(enable), .read_address(segment3), .read_data({intercept4, slope4})
  );

  always_ff @(posedge clock) begin
    if (enable) begin
      centred1 <= 32'(signed'(sum0)) + filter0.offset;
      argument4 <= argument3;
      rise5 <= 29'((45'(argument4) * 45'(slope4)) >>> 16);
      intercept5 <= intercept4;
      activated6 <= rise5 + 29'(intercept5);
      residual7 <= has_residual ? 9'(residual6) - 9'(residual_zero6) : 0;
      addend8 <= residual7 * residual_scale7;
      rounded9 <= 16'((28'(value8) + addend8 + 28'({zero8, 1'b1, (FRACTION - 1)'(0)})) >> FRACTION);
      level10 <= rounded9 < signed'(16'(low9)) ? low9 : rounded9 > signed'(16'(high9)) ? high9 : rounded9[7:0];
    end
  end

  wire unused = ^{filter0.reserved, table_data.intercept[31:27], table_data.slope[31:18]};
endmodule
