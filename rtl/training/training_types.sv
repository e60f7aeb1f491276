// What the training core's modules share. src/backends/fpga/training/formats.hpp is the host's side.
package training_types;
  import configuration::*;

  localparam logic [31:0] KIND_AND_VERSION = {"FT", 16'd1};

  // In the DDR, a number takes the low bits of a slot.
  localparam int NUMBER_BITS = 1 + EXPONENT_BITS + FRACTION_BITS;
  localparam int SLOT_BITS = NUMBER_BITS <= 16 ? 16 : 32;
  typedef logic [NUMBER_BITS-1:0] number_t;
  localparam number_t ONE = {2'b00, {(EXPONENT_BITS - 1) {1'b1}}, {FRACTION_BITS{1'b0}}};

  // A word is a beat from each port, and a number for each lane. Each port moves its own quarter of a row, so in a row
  // of n words, number (port * n + word) * SLOTS + slot is in lane port * SLOTS + slot.
  localparam int SLOTS = 8 * BEAT_BYTES / SLOT_BITS;
  localparam int LANES = PORTS * SLOTS;
  localparam int WORD_BYTES = PORTS * BEAT_BYTES;
  localparam int VECTOR_WORDS = VECTOR_NUMBERS / LANES;
  typedef logic [$clog2(LANES)-1:0] lane_t;
  typedef logic [$clog2(VECTOR_WORDS)-1:0] place_t;  // In the vector memory.
  typedef logic [31:$clog2(WORD_BYTES)] address_t;  // Of a word in the DDR.

  localparam int MULTIPLIER_CYCLES = 2;
  localparam int ADDER_CYCLES = 3;
  localparam int ADDS_AT = 2 + MULTIPLIER_CYCLES;  // Cycles after an order is given.
  localparam int ENDS_AT = ADDS_AT + ADDER_CYCLES;

  typedef logic [15:0] field_t;
  localparam field_t FORWARD = 1, BACKWARD = 2, END = 3;
  localparam field_t DESCRIPTOR_CHECK = 16'h7E57;

  // One word, whose fields' exclusive or is DESCRIPTOR_CHECK.
  typedef struct packed {
    field_t      check;
    field_t [4:0] spare;
    field_t      errors;
    field_t      outputs;
    field_t      inputs;
    field_t      output_words;
    field_t      input_words;
    field_t      rows;
    logic [31:0] weights;
    logic [12:0] spare_flags;
    logic        propagates;
    logic        biased;
    logic        rectifies;
    field_t      kind;
  } descriptor_t;

  // A row of weights that is not skipped, with its input and where that is kept.
  typedef struct packed {
    address_t address;
    number_t  x;
    logic     is_bias;
    lane_t    lane;
    place_t   word;
  } row_t;

  // What all lanes do with a word w of weights, and the word v of the layer's output vector.
  typedef struct packed {
    logic   sums;     // v += x w
    logic   dots;     // dot += v w
    logic   updates;  // w += x v
    logic   first;    // Of its row.
    logic   last;
    lane_t  lane;     // With `place`, where the result belongs.
    place_t place;
  } order_t;
endpackage
