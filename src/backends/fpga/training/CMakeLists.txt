tercel_verilate(zybo_train)
tercel_verilate(zybo_train16)

tercel_library(fpga_training
  SOURCES dense_backend.cpp dense_network.cpp designs.cpp perceptron.cpp twin.cpp
  PUBLIC tercel_fpga_shell tercel_runtime
  PRIVATE tercel_model tercel_zybo_train_rtl tercel_zybo_train16_rtl)
set_source_files_properties(twin.cpp PROPERTIES COMPILE_OPTIONS "-O3;-fno-trapping-math")
