# A thin front for the CMake presets. Each target installs the packages that it lacks.
#
#   make          build/bin/tercel
#   make demo     fetches a pretrained detector and runs it on a photo
#   make test     the C++ and Python tests
#   make lint     clang-format, clang-tidy, ruff, mypy and Verilator's lint
#   make area     what each FPGA design uses, by Yosys from conda-forge; CONDA names micromamba or the like
#   make format   rewrites the sources in the project's style
#   make asan     the tests under AddressSanitizer and UndefinedBehaviorSanitizer
#   make tsan     the C++ tests under ThreadSanitizer
#
# TERCEL_VENV names a Python environment to use in place of .venv; CMAKE_FLAGS goes to CMake.

TERCEL_VENV ?= .venv
JOBS ?= $(shell nproc)

PYTHON := $(TERCEL_VENV)/bin/python
INSTALL := scripts/install-packages packages/build.txt
CXX_FILES = $(shell git ls-files '*.cpp' '*.hpp' '*.cu' '*.cuh')
# The files in which CMake joins a module's sources, other than Verilator's.
JOINED = (?<!_rtl)(?<!_verilated)(?<!float_units)\.dir/Unity/
DESIGNS ?= $(wildcard rtl/designs/*.f)
CONDA ?= micromamba
YOSYS ?= build/yosys/bin/yosys

# $(call build,PRESET,FLAGS)
build = cmake --preset $(1) $(2) $(CMAKE_FLAGS) && cmake --build --preset $(1) --parallel $(JOBS)

.PHONY: all demo test lint lint-rtl area format asan tsan clean python test-build
.NOTPARALLEL:

all:
	$(INSTALL)
	$(call build,release,-DTERCEL_TESTS=OFF)

demo: all
	$(INSTALL) packages/demo.txt
	examples/demo/run

python:
	$(INSTALL) packages/test.txt
	test -x $(PYTHON) || python3 -m venv $(TERCEL_VENV)
	$(PYTHON) -m pip install --quiet --requirement requirements.txt

test-build: python
	$(call build,release,-DTERCEL_TESTS=ON)

test: test-build
	ctest --preset release --parallel $(JOBS)
	$(PYTHON) -m pytest

lint-rtl:
	$(INSTALL)
	$(foreach design,$(DESIGNS),verilator --lint-only -Wall --top shell rtl/verilator.vlt -F $(design) &&) true

# Debian's Yosys reads too little SystemVerilog.
build/yosys/bin/yosys:
	$(CONDA) create --yes --quiet --prefix $(abspath build/yosys) --override-channels --channel conda-forge 'yosys>=0.69'

area: $(YOSYS)
	$(foreach design,$(DESIGNS),YOSYS=$(YOSYS) rtl/area $(design) build/area &&) true

lint: test-build lint-rtl
	$(INSTALL) packages/lint.txt
	$(PYTHON) -m ruff format --check
	$(PYTHON) -m ruff check
	$(PYTHON) -m mypy
	@clang-format-22 --dry-run --Werror $(CXX_FILES)
	@run-clang-tidy-22 -quiet -j $(JOBS) -p build '$(JOINED)' $(patsubst %,'/%$$',$(filter %.cpp,$(CXX_FILES)))

format: python
	$(INSTALL) packages/lint.txt
	$(PYTHON) -m ruff format
	@clang-format-22 -i $(CXX_FILES)

asan: python
	$(call build,asan)
	ctest --preset asan --parallel $(JOBS)
	TERCEL_BINARY=build-asan/bin/tercel $(PYTHON) -m pytest

tsan:
	$(INSTALL) packages/test.txt
	$(call build,tsan)
	ctest --preset tsan

clean:
	rm -rf build build-asan build-tsan
