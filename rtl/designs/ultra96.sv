// The inference core for the Ultra96-V2: 1,024 multipliers on one 128-bit port.
package configuration;
  localparam int PORTS = 1;
  localparam int BEAT_BYTES = 16;
  localparam int BURST_BEATS = 64;

  localparam int SIDE = 32;  // The array multiplies this many channels by this many filters.
  localparam int LOGIC_ROWS = 14;  // Channels whose multipliers are made of LUTs; the others' are DSPs.
  localparam int DSP_BITS = 27;  // The wider operand of a DSP.
  localparam int LANES = 8;  // Results finished in a cycle.

  localparam int INPUT_BYTES = 320 * 1024;
  localparam int WEIGHT_BYTES = 320 * 1024;
  localparam int BANK_BYTES = 32 * 1024;  // Each of the two for results.
  localparam int FILTER_RECORDS = 256;
endpackage
