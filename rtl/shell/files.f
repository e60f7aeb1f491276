shell_types.sv
bursts.sv
delay.sv
ram.sv
registers.sv
shell.sv
write_beats.sv
