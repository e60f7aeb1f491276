# The kernels are compiled once for each instruction set; machine.cpp picks one at run time.

find_package(hwy 1.0.3 REQUIRED)
get_target_property(highway_headers hwy::hwy INTERFACE_INCLUDE_DIRECTORIES)

tercel_library(cpu_kernels SOURCES plain_function.cpp)
target_include_directories(tercel_cpu_kernels SYSTEM PUBLIC ${highway_headers})

set_source_files_properties(rounded.cpp PROPERTIES COMPILE_OPTIONS "-O3;-fno-trapping-math")
set_source_files_properties(training.cpp PROPERTIES COMPILE_OPTIONS "-O3;-fno-trapping-math;-fno-math-errno")

# add_instruction_set(NAME HIGHWAY_TARGET [FLAGS flag...] [SOURCES extra.cpp...])
function(add_instruction_set name highway_target)
  cmake_parse_arguments(ARG "" "" "FLAGS;SOURCES" ${ARGN})
  set(target tercel_cpu_${name})
  add_library(${target} OBJECT arithmetic.cpp depthwise.cpp epilogue.cpp kernels.cpp movement.cpp product_bytes.cpp
              product_float.cpp
              rounded.cpp sampling.cpp training.cpp winograd.cpp ${ARG_SOURCES})
  set_target_properties(${target} PROPERTIES UNITY_BUILD OFF)
  target_link_libraries(${target} PRIVATE tercel_options)
  target_include_directories(${target} SYSTEM PRIVATE ${highway_headers})
  target_compile_definitions(${target} PRIVATE TERCEL_ISA=${name} TERCEL_HWY_TARGET=${highway_target}
                             HWY_COMPILE_ONLY_STATIC HWY_DISABLE_PCLMUL_AES)
  # Optimised in every build type: the kernels rely on inlining to keep their instructions to themselves.
  target_compile_options(${target} PRIVATE -O2 ${ARG_FLAGS})
  target_sources(tercel_cpu_kernels PRIVATE $<TARGET_OBJECTS:${target}>)
  # Unrolled kernels take minutes each to instrument. The SSSE3 ones, from the same source, are tested that way.
  if(name MATCHES "avx" AND CMAKE_CXX_FLAGS MATCHES "sanitize=address")
    target_compile_options(${target} PRIVATE -fno-sanitize=all)
  endif()
  # One compilation of each file is enough for editors and linters.
  if(name MATCHES "avx2|ssse3")
    set_target_properties(${target} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  endif()
endfunction()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_instruction_set(ssse3 HWY_SSSE3 FLAGS -march=x86-64 -mssse3)
  add_instruction_set(avx2 HWY_AVX2 FLAGS -march=x86-64-v3 SOURCES product_int16.cpp scaling.cpp)
  add_instruction_set(avx512 HWY_AVX3 FLAGS -march=x86-64-v4 SOURCES product_int16.cpp scaling.cpp)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  # Highway's functions inline only with +crypto. No kernel uses those instructions, which a Raspberry Pi 4 lacks.
  add_instruction_set(neon HWY_NEON FLAGS -march=armv8-a+crypto SOURCES product_float16.cpp scaling.cpp)
  set_source_files_properties(product_float16.cpp PROPERTIES COMPILE_OPTIONS -march=armv8.2-a+crypto+fp16)
else()
  message(FATAL_ERROR "The CPU back end supports x86-64 and AArch64, not ${CMAKE_SYSTEM_PROCESSOR}")
endif()
