// x times a factor, rounded down, two cycles later. The shift comes first and saturates, so one DSP is enough.
module scaler
  import inference_types::*;
#(
    parameter int BITS = 32
) (
    input  logic                   clock,
    input  logic                   enable,
    input  logic signed [BITS-1:0] x,
    input  factor_t                factor,
    output logic signed [    26:0] y
);
  // Bit i of x lands on bit 26, the sign, or beyond it.
  wire [BITS-1:0] overflowing = {BITS{1'b1}} << 10 << factor.shift;
  wire negative = x[BITS-1];
  wire overflows = ((negative ? ~x : x) & overflowing) != 0;

  logic signed [26:0] shifted;
  logic signed [16:0] mantissa;

  always_ff @(posedge clock) begin
    if (enable) begin
      y <= 27'((43'(shifted) * 43'(mantissa)) >>> 16);
      shifted <= overflows ? {negative, {26{!negative}}} : 27'(signed'({x, 16'd0}) >>> factor.shift);
      mantissa <= factor.mantissa;
    end
  end
endmodule
