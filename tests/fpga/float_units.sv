// The training core's multiplier and adder in fp32, e6m9 and e4m3.
module float_units (
    input  logic        clock,
    input  logic [31:0] a,
    input  logic [31:0] b,
    output logic [31:0] products[3],
    output logic [31:0] sums    [3]
);
  for (genvar f = 0; f < 3; f++) begin : format
    localparam int E = f == 0 ? 8 : f == 1 ? 6 : 4;
    localparam int M = f == 0 ? 23 : f == 1 ? 9 : 3;
    logic [E+M:0] product, sum;

    float_multiplier #(.E(E), .M(M)) multiplier (.clock, .a(a[E+M:0]), .b(b[E+M:0]), .product);
    float_adder #(.E(E), .M(M)) adder (.clock, .a(a[E+M:0]), .b(b[E+M:0]), .sum);
    assign products[f] = 32'(product);
    assign sums[f] = 32'(sum);
  end
endmodule
