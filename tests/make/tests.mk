# Tests, lint, benchmarks and the demo. The Makefile includes this; nothing here runs for a plain `make`.

.PHONY: test test-variations lint demo bench gpu-bundle device programs unit-tests sanitized-analyzer lint-sources

# The commands that set a machine up do so first, and then build in a make of their own.
SUBMAKE = $(MAKE) --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

test:
	@scripts/setup-system build device test
	@scripts/setup-components >/dev/null
	@$(SUBMAKE) -s all programs unit-tests sanitized-analyzer
	@scripts/run-tests $(BUILD) $(UNIT_TESTS)

# Further PyTorch programs of kinds that `make test` covers. They would take it past 15 minutes on two slow cores.
test-variations:
	@scripts/setup-system build device test
	@$(SUBMAKE) -s all programs
	@GRAPHWATCH_TEST_BUILD=$(BUILD) $(PYTEST) -n 2 @tests/slow_variations.txt

demo:
	@scripts/setup-system build device
	@$(SUBMAKE) -s all
	@scripts/demo

bench:
	@scripts/setup-system build device
	@$(SUBMAKE) -s all programs
	@$(TOOLS)/python scripts/bench.py $(BUILD) $(PARTS)

lint:
	@scripts/setup-system
	@scripts/setup-torch >/dev/null
	@$(SUBMAKE) -s --keep-going --output-sync lint-sources

# ---- The stand-in device, and programs that run on it or on a real GPU

# Expanded only in recipes, since both install PyTorch.
TOOLS = $(shell scripts/setup-torch)/bin
CUDA_INCLUDE = $(shell MAKEFLAGS= make -s -C tests/device print-cuda-include)
CUDA_LIBRARIES = $(patsubst %/cu13/include,%/cu13/lib,$(filter %/cu13/include,$(CUDA_INCLUDE)))

DEVICE := build/device

# The lock is the one that scripts/simulate takes.
device:
	@mkdir -p $(DEVICE)
	@flock $(DEVICE)/lock $(MAKE) -s -C tests/device all

# NAME.c gives a program; libNAME.c and libNAME.cc give libraries to load.
PROGRAM_SOURCES := $(wildcard tests/programs/*.c tests/programs/*.cc)
PROGRAM_HEADERS := $(wildcard tests/programs/*.h) $(wildcard preload/hooks/*.def)
PROGRAM_NAMES := $(basename $(notdir $(PROGRAM_SOURCES))) runtime_client_static
PROGRAMS := $(addprefix $(BUILD)/programs/,$(filter-out lib%,$(PROGRAM_NAMES)) $(addsuffix .so,$(filter lib%,$(PROGRAM_NAMES))))
# No run path: a program takes whichever libcuda.so.1 the machine offers.
PROGRAM_FLAGS = -g -O0 $(CUDA_INCLUDE) -iquote preload -iquote . -L$(DEVICE) -Wl,--as-needed
PROGRAM_LIBS = -lcuda -pthread -ldl

programs: $(PROGRAMS)
$(PROGRAMS): $(PROGRAM_HEADERS) | device $(BUILD)/programs

$(BUILD)/programs $(BUILD)/unit:
	@mkdir -p $@

$(BUILD)/programs/%: tests/programs/%.c
	$(CC) $(PROJECT_CFLAGS) $(PROGRAM_FLAGS) $< -o $@ $(PROGRAM_LIBS)

$(BUILD)/programs/%.so: tests/programs/%.c
	$(CC) $(PROJECT_CFLAGS) $(PROGRAM_FLAGS) -shared -fPIC $< -o $@ $(PROGRAM_LIBS)

$(BUILD)/programs/%.so: tests/programs/%.cc
	$(CXX) -Wall -Wextra $(WERROR) $(PROGRAM_FLAGS) -shared -fPIC $< -o $@ $(PROGRAM_LIBS)

$(BUILD)/programs/runtime_client_static: tests/programs/runtime_client.c
	$(CC) $(PROJECT_CFLAGS) $(PROGRAM_FLAGS) -DSTATIC_RUNTIME $< -o $@ $(CUDA_LIBRARIES)/libcudart_static.a -pthread -ldl -lrt

$(BUILD)/programs/libcollectives.so: private PROGRAM_LIBS += -l:libnccl.so.2
$(BUILD)/programs/libbench.so: private PROGRAM_FLAGS += -O2
REPORTERS := $(addprefix $(BUILD)/programs/,life longrun one_of_many libbench.so)
$(REPORTERS): $(BUILD)/programs/libc10.so
$(REPORTERS): private PROGRAM_LIBS += -L$(BUILD)/programs -lc10 -Wl,-rpath,'$$ORIGIN'

# ---- Builds under the sanitizers

SANITIZE := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer

# A unit test includes the .c files that it tests by their paths from the root: #include "preload/base/redact.c".
UNIT_SOURCES := $(wildcard tests/unit/test_*.c)
UNIT_TESTS := $(UNIT_SOURCES:tests/unit/%.c=$(BUILD)/unit/%)
UNIT_FLAGS = $(ANALYZER_CFLAGS) -Ipreload -iquote . $(CUDA_INCLUDE)

unit-tests: $(UNIT_TESTS)

$(BUILD)/unit/%: tests/unit/%.c | $(BUILD)/unit
	$(CC) $(PROJECT_CFLAGS) $(UNIT_FLAGS) $(SANITIZE) -MMD -MP $< -o $@ -lcmocka -Wl,--as-needed $(ANALYZER_LIBS)

-include $(UNIT_TESTS:=.d)

# tests/fuzz.mk builds it, from the same objects as the fuzzer.
sanitized-analyzer: fuzzer

# ---- What scripts/gpu-check needs on a machine that cannot build

BUNDLE := build/gpu-bundle

gpu-bundle:
	@scripts/setup-system build device
	@$(SUBMAKE) -s BUILD=build/static ANALYZER_LDFLAGS=-static all programs
	rm -rf $(BUNDLE)
	mkdir -p $(BUNDLE)/stand-in $(BUNDLE)/lib
	cp -r build/static/graphwatch build/static/libgraphwatch.so build/static/programs $(DEVICE)/conformance $(BUNDLE)
	cp $(DEVICE)/libcuda.so.1 $(BUNDLE)/stand-in
	cp $(foreach name,libunwind.so.8 liblzma.so.5 libzstd.so.1,$(shell $(CC) -print-file-name=$(name))) $(BUNDLE)/lib
	@du -sh $(BUNDLE)

# ---- Lint

C_FOLDERS := $(wildcard include preload analyzer tests)
SHELL_SCRIPTS = .ci/run $(shell grep -lE '^\#!/bin/(ba)?sh' scripts/* 2>/dev/null)
TIDY_SOURCES := $(filter %.c,$(SHIM_SOURCES) $(ANALYZER_SOURCES) $(PROGRAM_SOURCES) $(UNIT_SOURCES))
LINTERS := lint-format lint-python lint-shell lint-device $(TIDY_SOURCES:%=tidy/%)

.PHONY: $(LINTERS)
lint-sources: $(LINTERS)

lint-format:
	clang-format --dry-run -Werror $(shell find $(C_FOLDERS) -name '*.[ch]' -o -name '*.cc')

lint-python:
	$(TOOLS)/ruff check --quiet .
	$(TOOLS)/ruff format --check --quiet .
	$(TOOLS)/mypy --no-error-summary scripts/*.py

lint-shell:
	shellcheck $(SHELL_SCRIPTS)

lint-device: device
	$(MAKE) -C tests/device tidy

tidy/analyzer/%: TIDY_FLAGS = $(ANALYZER_CFLAGS)
tidy/preload/%: TIDY_FLAGS = -Ipreload
tidy/tests/programs/%: TIDY_FLAGS = -iquote preload -iquote . $(CUDA_INCLUDE)
tidy/tests/unit/%: TIDY_FLAGS = $(UNIT_FLAGS)
tidy/tests/unit/%: TIDY_OPTIONS = --checks=-bugprone-suspicious-include
$(TIDY_SOURCES:%=tidy/%): tidy/%:
	clang-tidy --quiet $(TIDY_OPTIONS) $* -- $(PROJECT_CFLAGS) $(TIDY_FLAGS) -fno-caret-diagnostics

# Subjects that need rules of their own
-include $(filter-out tests/tests.mk,$(wildcard tests/*.mk))
