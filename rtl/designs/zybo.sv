// The inference core for the ZYBO: 64 multipliers, reading on one 64-bit AXI3 port and writing on another.
package configuration;
  localparam int PORTS = 2;
  localparam int BEAT_BYTES = 8;
  localparam int BURST_BEATS = 16;

  localparam int SIDE = 8;
  localparam int LOGIC_ROWS = 0;
  localparam int DSP_BITS = 25;
  localparam int LANES = 4;

  localparam int INPUT_BYTES = 64 * 1024;
  localparam int WEIGHT_BYTES = 96 * 1024;
  localparam int BANK_BYTES = 16 * 1024;
  localparam int FILTER_RECORDS = 128;
endpackage
