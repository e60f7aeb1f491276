// Rounds 1.fraction * 2^(exponent - bias) to nearest even. What IEEE 754 would give as a subnormal becomes a zero.
module float_rounder #(
    parameter int E = 8,
    parameter int M = 23
) (
    input  logic         sign,
    input  logic [E+5:0] exponent,  // In two's complement.
    input  logic [M-1:0] fraction,
    input  logic         half,      // The bit after the fraction,
    input  logic         sticky,    // and whether any later one is set.
    input  logic         is_zero,
    input  logic         is_special,
    input  logic         is_nan,    // Otherwise a special is an infinity.
    output logic [E+M:0] number
);
  // Just below the least normal number, IEEE 754's steps are twice as wide as this fraction's.
  wire up = (half && (sticky || fraction[0])) || (exponent == 0 && &fraction);
  wire [E+M+5:0] rounded = {exponent, fraction} + (E + M + 6)'(up);
  wire [E+5:0] scale = rounded[M+:E+6];

  wire vanishes = !is_special && (is_zero || scale[E+5] || scale == 0);
  wire overflows = is_special || (!vanishes && (scale[E+5:E] != 0 || &scale[E-1:0]));

  assign number[E+M] = sign && !is_nan;
  assign number[M+:E] = vanishes ? '0 : overflows ? '1 : scale[E-1:0];
  assign number[M-1:0] = vanishes || overflows ? M'(is_nan) << (M - 1) : rounded[M-1:0];
endmodule
