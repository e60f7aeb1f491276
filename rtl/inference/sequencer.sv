// Fetches, checks and starts one descriptor after another. It waits for a transfer to end, but not for a computation,
// so the transfers that follow one run beside it.
module sequencer
  import configuration::*, shell_types::*, inference_types::*;
(
    input  logic        clock,
    input  logic        reset,
    input  logic [31:0] entry,
    output logic [31:0] position,
    output logic        done,
    output logic        bad_descriptor,

    output logic     request_valid,
    input  logic     request_ready,
    output request_t request,
    output logic     fetching,
    input  logic     read_valid,
    input  beat_t    read_data,
    input  logic     writes_idle,

    output transfer_t transfer,
    output logic      starts_transfer,
    input  logic      transferring,
    output compute_t  job,
    output logic      starts_job,
    input  logic      computing
);
  localparam int BEATS = DESCRIPTOR_BYTES / BEAT_BYTES;

  enum logic [2:0] {ASK, RECEIVE, CHECK, START, FINISH, HALT} state;
  logic [8*DESCRIPTOR_BYTES-1:0] descriptor;
  logic [$clog2(BEATS)-1:0] beat;
  field_t check;

  wire compute_t compute = compute_t'(descriptor);
  wire header_t header = compute.header;
  wire moves = header.kind == LOAD || header.kind == STORE;

  assign transfer = transfer_t'(descriptor);
  assign request_valid = state == ASK;
  assign request = '{address: position, beats: 20'(BEATS)};
  assign fetching = state == RECEIVE;

  function automatic field_t folded(beat_t data);
    folded = 0;
    for (int i = 0; i < BEAT_BYTES / 2; i++) folded ^= data[16*i+:16];
  endfunction

  function automatic logic makes_sense();
    logic has_bytes = transfer.bytes != 0 && transfer.bytes <= 2 ** 19 && transfer.pieces != 0 && transfer.rows != 0;
    case (header.kind)
      LOAD: return has_bytes && transfer.memory <= BANK1;
      STORE: return has_bytes && transfer.memory >= BANK0 && transfer.memory <= CLOCK;
      COMPUTE:
      return compute.words != 0 && compute.columns != 0 && compute.runs != 0 && compute.units != 0 &&
          compute.x.taps != 0 && compute.y.taps != 0;
      default: return header == header_t'(END);
    endcase
  endfunction

  // A load may read what an earlier store wrote, and AXI orders no read after a write.
  wire may_start = !(computing && (header.waits || !moves)) && (header.kind != LOAD || writes_idle);

  assign starts_transfer = state == START && may_start && moves;

  always_ff @(posedge clock) begin
    starts_job <= 0;
    case (state)
      ASK: begin
        check <= 0;
        if (request_ready) state <= RECEIVE;
      end
      RECEIVE:
      if (read_valid) begin
        descriptor <= {read_data, descriptor[8*DESCRIPTOR_BYTES-1:8*BEAT_BYTES]};
        check <= check ^ folded(read_data);
        beat <= beat + 1;
        if (beat == '1) state <= CHECK;
      end
      CHECK: begin
        if (check == DESCRIPTOR_CHECK && makes_sense()) state <= START;
        else {state, bad_descriptor} <= {HALT, 1'b1};
      end
      START:
      if (may_start) begin
        if (header.kind == COMPUTE) {job, starts_job} <= {compute, 1'b1};
        done  <= header.kind == END;
        state <= header.kind == END ? HALT : FINISH;
      end
      FINISH:
      if (!transferring) begin
        position <= position + DESCRIPTOR_BYTES;
        state <= ASK;
      end
      default: ;
    endcase
    if (reset) begin
      state <= ASK;
      position <= entry;
      {beat, done, bad_descriptor, starts_job} <= '0;
    end
  end
endmodule
