// `out` is what `in` was CYCLES enabled cycles ago.
module delay #(
    parameter int BITS   = 1,
    parameter int CYCLES = 1
) (
    input  logic            clock,
    input  logic            enable,
    input  logic [BITS-1:0] in,
    output logic [BITS-1:0] out
);
  logic [CYCLES-1:0][BITS-1:0] stages;

  always_ff @(posedge clock) if (enable) stages <= $bits(stages)'({stages, in});
  assign out = stages[CYCLES-1];
endmodule
