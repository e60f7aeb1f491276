// Two columns of the array: two filters' weights for SIDE channels, and the sums that run down past them.
// Row r works one cycle after row r - 1. The sums appear SIDE + 2 cycles after row 0 has seen its input.
module filter_pair
  import configuration::*, inference_types::*;
(
    input  logic            clock,
    input  logic            enable,
    input  logic [SIDE-1:0] load,                // The row that takes `weights`.
    input  logic [1:0][7:0] weights,
    row_inputs              inputs,
    output dot_t            sums[2]
);
  // A DSP gives both filters' products at once: x (w1 2^SPACING + w0) = x w1 2^SPACING + x w0. A product has 16 bits,
  // so CHAIN of them can be added up before the lower field would overflow.
  localparam int SPACING = DSP_BITS - 9;
  localparam int CHAIN = 2 ** (SPACING - 16);

  wire signed [DSP_BITS-1:0] both = {9'(signed'(weights[1])) - 9'(weights[0][7]), SPACING'(signed'(weights[0]))};

  for (genvar r = LOGIC_ROWS; r < SIDE; r++) begin : dsp
    logic signed [DSP_BITS-1:0] weight;
    logic signed [2*SPACING-1:0] product, chain, above;

    if ((r - LOGIC_ROWS) % CHAIN == 0) begin : first
      assign above = 0;
    end else begin : later
      assign above = dsp[r-1].chain;
    end

    always_ff @(posedge clock) begin
      if (enable) begin
        if (load[r]) weight <= both;
        product <= weight * signed'(inputs.multiples[r][1]);
        chain   <= above + product;
      end
    end
  end

  for (genvar f = 0; f < 2; f++) begin : filter
    dot_t from_logic;

    if (LOGIC_ROWS == 0) begin : without_logic
      assign from_logic = 0;
    end else begin : with_logic
      logic_column #(LOGIC_ROWS) column (.*, .load(load[LOGIC_ROWS-1:0]), .weight(weights[f]), .sum(from_logic));
    end

    // The finished chains join the sum as it passes them. A negative lower field has borrowed from the upper.
    for (genvar r = LOGIC_ROWS; r < SIDE; r++) begin : row
      localparam bit ENDS_CHAIN = (r - LOGIC_ROWS) % CHAIN == CHAIN - 1 || r == SIDE - 1;
      wire dot_t field = ENDS_CHAIN ? DOT_BITS'(signed'(dsp[r].chain[f*SPACING+:SPACING])) : 0;
      wire borrowed = ENDS_CHAIN && f == 1 && dsp[r].chain[SPACING-1];
      dot_t above, sum;

      if (r == LOGIC_ROWS) begin : first
        assign above = from_logic;
      end else begin : later
        assign above = row[r-1].sum;
      end

      always_ff @(posedge clock) if (enable) sum <= DOT_BITS'(({above, 1'b1} + {field, borrowed}) >> 1);
    end
    assign sums[f] = row[SIDE-1].sum;
  end
endmodule
