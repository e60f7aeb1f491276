// family xc7, at most 80 DSP, 17600 LUT, 60 BRAM
zybo.sv
-F ../shell/files.f
-F ../inference/files.f
