// One multiplier and one adder, which serve all three kinds of order. A name's digit is the order's age in cycles.
module mac_lane
  import configuration::*, training_types::*;
(
    input logic clock,

    input order_t [ENDS_AT:1] orders,  // By their age.
    input number_t            weight0,
    input number_t            x1,
    input number_t            vector1,

    output number_t result  // Of orders[ENDS_AT].
);
  number_t weight1, a2, b2, addend2, addend4, product4, held_dot;

  always_ff @(posedge clock) begin
    weight1 <= weight0;
    a2 <= orders[1].dots ? vector1 : x1;
    b2 <= orders[1].updates ? vector1 : weight1;
    addend2 <= orders[1].dots ? '0 : orders[1].updates ? weight1 : vector1;
    if (orders[ENDS_AT].dots) held_dot <= result;
  end

  wire number_t dot = orders[ENDS_AT].dots ? result : held_dot;
  wire continues_dot = orders[ADDS_AT].dots && !orders[ADDS_AT].first;

  float_multiplier #(.E(EXPONENT_BITS), .M(FRACTION_BITS)) multiplier (.clock, .a(a2), .b(b2), .product(product4));
  delay #(.BITS(NUMBER_BITS), .CYCLES(MULTIPLIER_CYCLES)) beside (.clock, .enable(1'b1), .in(addend2), .out(addend4));
  float_adder #(.E(EXPONENT_BITS), .M(FRACTION_BITS)) adder (
      .clock, .a(continues_dot ? dot : addend4), .b(product4), .sum(result)
  );

  wire unused = ^orders;
endmodule
