// family xc7, at most 17 DSP, 10000 LUT, 60 BRAM
zybo_train16.sv
-F ../shell/files.f
-F ../training/files.f
