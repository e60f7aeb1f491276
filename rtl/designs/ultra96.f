// family xcup, at most 320 DSP, 50000 LUT, 190 BRAM
ultra96.sv
-F ../shell/files.f
-F ../inference/files.f
