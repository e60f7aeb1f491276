// a + b three cycles later, with E exponent and M fraction bits. Subnormals count as zeros.
module float_adder #(
    parameter int E = 8,
    parameter int M = 23
) (
    input  logic         clock,
    input  logic [E+M:0] a,
    input  logic [E+M:0] b,
    output logic [E+M:0] sum
);
  localparam int W = M + 5;  // A carry, the leading one, the fraction, and guard, round and sticky bits.
  localparam int SHIFT_BITS = $clog2(W);

  // Align the lesser operand with the greater.

  wire swaps = a[E+M-1:0] < b[E+M-1:0];
  wire [E+M:0] greater = swaps ? b : a;
  wire [E+M-1:0] lesser = swaps ? a[E+M-1:0] : b[E+M-1:0];
  wire [8:0] distance = 9'(greater[M+:E]) - 9'(lesser[M+:E]);
  wire differ = a[E+M] != b[E+M];

  logic [W-2:0] aligned;
  always_comb begin
    aligned = {1'b1, lesser[M-1:0], 3'b000};
    for (int s = 0; s < SHIFT_BITS; s++) begin
      if (distance[s]) aligned = aligned >> 2 ** s | (W - 1)'((aligned & ~({(W - 1) {1'b1}} << 2 ** s)) != 0);
    end
  end

  logic [E+M:0] greater1;
  logic [W-2:0] lesser1;
  logic subtracts1, opposed1;

  always_ff @(posedge clock) begin
    greater1 <= greater;
    lesser1 <= lesser[M+:E] == 0 || distance >> SHIFT_BITS != 0 ? '0 : aligned;
    subtracts1 <= differ;
    opposed1 <= differ && &lesser[M+:E];
  end

  // Add, and shift leading zeros out by fours.

  wire [W-1:0] total = {2'b01, greater1[M-1:0], 3'b000} + ({1'b0, lesser1} ^ {W{subtracts1}}) + W'(subtracts1);

  logic [W-1:0] coarse, coarse2;
  logic [SHIFT_BITS-1:2] fours, fours2;
  always_comb begin
    coarse = total;
    for (int s = SHIFT_BITS - 1; s >= 2; s--) begin
      fours[s] = coarse >> (W - 2 ** s) == 0;
      if (fours[s]) coarse = coarse << 2 ** s;
    end
  end

  logic [E-1:0] exponent2;
  logic sign2, subtracts2, is_nan;

  always_ff @(posedge clock) begin
    {coarse2, fours2} <= {coarse, fours};
    {sign2, exponent2} <= greater1[E+M:M];
    subtracts2 <= subtracts1;
    is_nan <= opposed1 || (&greater1[M+:E] && greater1[M-1:0] != 0);
  end

  // Shift the last ones out, and round. Opposites sum to +0.

  wire [1:0] ones = coarse2[W-1] ? 0 : coarse2[W-2] ? 1 : coarse2[W-3] ? 2 : 3;
  wire [W-1:0] normal = coarse2 << ones;
  wire is_zero = !normal[W-1] || exponent2 == 0;
  logic [E+M:0] number;

  float_rounder #(.E(E), .M(M)) rounder (
      .*,
      .sign(sign2 && !(is_zero && subtracts2)),
      .exponent((E + 6)'(exponent2) + 1 - (E + 6)'({fours2, ones})),
      .fraction(normal[W-2-:M]), .half(normal[3]), .sticky(normal[2:0] != 0), .is_special(&exponent2)
  );
  always_ff @(posedge clock) sum <= number;
endmodule
