// value * 2^(exponent - 127) as a float32, rounded towards zero, two cycles later. The result has to be normal.
module to_float (
    input  logic               clock,
    input  logic               enable,
    input  logic signed [26:0] value,
    input  logic        [ 7:0] exponent,
    output logic        [31:0] bits
);
  logic negative;
  logic [26:0] size;
  logic [7:0] top_exponent;

  function automatic logic [31:0] normalised();
    logic [26:0] shifted = size;
    logic [ 4:0] zeros;
    for (int step = 4; step >= 0; step--) begin
      zeros[step] = shifted >> (27 - 2 ** step) == 0;
      if (zeros[step]) shifted <<= 2 ** step;
    end
    return shifted[26] ? {negative, top_exponent - 8'(zeros), shifted[25:3]} : 0;
  endfunction

  always_ff @(posedge clock) begin
    if (enable) begin
      bits <= normalised();
      negative <= value < 0;
      size <= value < 0 ? -value : value;
      top_exponent <= exponent + 26;
    end
  end
endmodule
