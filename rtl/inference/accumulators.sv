// Adds up a run's passes, or keeps their maximum, and holds the results while the next run goes on.
module accumulators
  import configuration::*, inference_types::*;
(
    input logic clock,
    input logic reset,
    input logic maximum,
    input tag_t tag,
    input dot_t dots[SIDE],

    input  slot_t result_slot,
    output sum_t  results[SIDE]
);
  slot_t slot;

  always_ff @(posedge clock) slot <= reset ? 0 : slot + slot_t'(tag.valid);

  for (genvar f = 0; f < SIDE; f++) begin : filter
    sum_t partial[SIDE], finished[SIDE];

    // A maximum is of bytes. Where the new one is greater, the sum starts again from it.
    wire sum_t so_far = partial[slot];
    wire restarts = tag.first_pass || (maximum && dots[f][7:0] > so_far[7:0]);
    wire keeps = maximum && !restarts;
    wire sum_t dot = SUM_BITS'(signed'(dots[f]));
    wire sum_t sum = {dot[SUM_BITS-1:8], keeps ? 8'd0 : dot[7:0]} + (restarts ? 0 : so_far);

    always_ff @(posedge clock) begin
      if (tag.valid) partial[slot] <= sum;
      if (tag.valid && tag.last_pass) finished[slot] <= sum;
    end
    assign results[f] = finished[result_slot];
  end

  wire unused = tag.starts_pass;
endmodule
