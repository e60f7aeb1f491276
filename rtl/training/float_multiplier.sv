// a * b two cycles later, with E exponent and M fraction bits. Subnormals count as zeros.
module float_multiplier #(
    parameter int E = 8,
    parameter int M = 23
) (
    input  logic         clock,
    input  logic [E+M:0] a,
    input  logic [E+M:0] b,
    output logic [E+M:0] product
);
  localparam logic [E+5:0] BIAS = 2 ** (E - 1) - 1;

  wire [E-1:0] a_exponent = a[M+:E], b_exponent = b[M+:E];
  wire any_zero = a_exponent == 0 || b_exponent == 0;
  wire any_special = &a_exponent || &b_exponent;

  logic sign, is_zero, is_special, is_nan;
  logic [E:0] exponents;
  logic [2*M+1:0] exact;

  always_ff @(posedge clock) begin
    sign <= a[E+M] ^ b[E+M];
    exponents <= {1'b0, a_exponent} + {1'b0, b_exponent};
    exact <= {1'b1, a[M-1:0]} * {1'b1, b[M-1:0]};
    is_zero <= any_zero;
    is_special <= any_special;
    is_nan <= (&a_exponent && a[M-1:0] != 0) || (&b_exponent && b[M-1:0] != 0) || (any_zero && any_special);
  end

  wire carried = exact[2*M+1];
  wire [2*M:0] normal = carried ? exact[2*M:0] : exact[2*M:0] << 1;
  logic [E+M:0] number;

  float_rounder #(.E(E), .M(M)) rounder (
      .*,
      .exponent((E + 6)'(exponents) - BIAS + (E + 6)'(carried)),
      .fraction(normal[2*M-:M]), .half(normal[M]), .sticky(normal[M-1:0] != 0)
  );
  always_ff @(posedge clock) product <= number;
endmodule
