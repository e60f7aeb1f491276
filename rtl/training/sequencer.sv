// Fetches and checks one descriptor after another, clears the vector that it adds to, and waits for it to end.
module sequencer
  import configuration::*, training_types::*;
(
    input  logic        clock,
    input  logic        reset,
    input  logic [31:0] entry,
    output logic [31:0] position,
    output logic        done,
    output logic        bad_descriptor,

    output logic        asks,
    input  logic        may_ask,
    input  logic        has_word,
    input  descriptor_t word,
    output logic        takes_word,

    output descriptor_t layer,
    output logic        backward,
    output logic        clears,
    output place_t      cleared_place,
    output logic        starts,
    input  logic        busy
);
  enum logic [2:0] {ASK, RECEIVE, CHECK, CLEAR, RUN, HALT} state;
  address_t address;
  logic [$bits(place_t):0] to_clear;

  function automatic logic is_intact(descriptor_t descriptor);
    field_t check = DESCRIPTOR_CHECK;
    for (int i = 0; i < $bits(descriptor) / 16; i++) check ^= descriptor[16*i+:16];
    return check == 0;
  endfunction

  assign position = 32'(address) * WORD_BYTES;
  assign asks = state == ASK;
  assign takes_word = state == RECEIVE && has_word;
  assign clears = state == CLEAR && to_clear != 0;
  assign starts = state == CLEAR && to_clear == 0;

  always_ff @(posedge clock) begin
    case (state)
      ASK: if (may_ask) state <= RECEIVE;
      RECEIVE: begin
        layer <= word;
        backward <= word.kind == BACKWARD;
        if (has_word) state <= CHECK;
      end
      CHECK: begin
        cleared_place <= place_t'(backward ? layer.errors : layer.outputs);
        to_clear <= $bits(to_clear)'(!backward ? layer.output_words : layer.propagates ? layer.input_words : 16'd0);
        state <= HALT;
        if (!is_intact(layer)) bad_descriptor <= 1;
        else if (layer.kind == END) done <= 1;
        else if ((layer.kind == FORWARD || backward) && layer.output_words != 0) state <= CLEAR;
        else bad_descriptor <= 1;
      end
      CLEAR: begin
        cleared_place <= cleared_place + 1;
        to_clear <= to_clear - 1;
        if (starts) state <= RUN;
      end
      RUN:
      if (!busy) begin
        address <= address + 1;
        state   <= ASK;
      end
      default: ;
    endcase
    if (reset) begin
      state <= ASK;
      address <= entry[31-:$bits(address_t)];
      {done, bad_descriptor} <= '0;
    end
  end

  wire unused = ^entry;
endmodule
