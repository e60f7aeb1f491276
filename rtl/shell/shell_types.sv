// What the shell and a core share. A design's `configuration` package sets the bus.
package shell_types;
  import configuration::*;

  localparam int BEAT_SHIFT = $clog2(BEAT_BYTES);
  localparam int PAGE_SHIFT = 12;

  typedef logic [8*BEAT_BYTES-1:0] beat_t;
  typedef logic [BEAT_BYTES-1:0] strobes_t;

  // A core never sees a bus address. Bit 31 of its addresses picks one of two windows of whole pages: the program,
  // which can only be read, or the data. The other bits count bytes from the window's start.
  typedef struct packed {
    logic [31-PAGE_SHIFT:0] first_page;
    logic [30-PAGE_SHIFT:0] pages;
  } window_t;

  // Any number of consecutive beats, from the one that holds `address`.
  typedef struct packed {
    logic [31:0] address;
    logic [19:0] beats;
  } request_t;

  typedef struct packed {
    logic stopped;
    logic bad_descriptor;
    logic outside_window;
    logic write_error;
    logic read_error;
  } faults_t;

  // Word 0 is the core's kind and version; the others are its own parameters.
  typedef logic [7:0][31:0] identity_t;
endpackage
