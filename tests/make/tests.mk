# Tests, benchmarks and the demo. The Makefile includes this; nothing here runs for a plain `make`.

.PHONY: check test test-variations demo bench gpu-bundle device programs unit-tests sanitized-analyzer

# The commands that set a machine up do so first, and then build in a make of their own.
SUBMAKE = $(MAKE) --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

check: EXTENT = quick
test: EXTENT = all
check test:
	@scripts/setup-system build device test
	@scripts/setup-components >/dev/null
	@$(SUBMAKE) -s all programs sanitized-analyzer
	@scripts/run-tests $(EXTENT) $(BUILD) $(UNIT_SOURCES:tests/unit/%.c=$(BUILD)/sanitized/unit/%)

# Further PyTorch programs of kinds that `make test` covers. They would take it past ten minutes on two slow cores.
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
	@$(TOOLS)/python scripts/bench/bench.py $(BUILD) $(PARTS)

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
PROGRAM_SOURCES := $(wildcard tests/programs/*/*.c tests/programs/*/*.cc scripts/bench/*.c)
vpath %.c $(sort $(dir $(PROGRAM_SOURCES)))
vpath %.cc tests/programs/libraries
PROGRAM_HEADERS := $(wildcard tests/programs/*.h) $(wildcard preload/hooks/*.def)
PROGRAM_NAMES := $(basename $(notdir $(PROGRAM_SOURCES))) runtime_client_static
PROGRAMS := $(addprefix $(BUILD)/programs/,$(filter-out lib%,$(PROGRAM_NAMES)) $(addsuffix .so,$(filter lib%,$(PROGRAM_NAMES))))
PROGRAM_INCLUDE = -iquote tests/programs -iquote preload -iquote . $(CUDA_INCLUDE)
# No run path: a program takes whichever libcuda.so.1 the machine offers.
PROGRAM_FLAGS = -g -O0 $(PROGRAM_INCLUDE) -L$(DEVICE) -Wl,--as-needed
PROGRAM_LIBS = -lcuda -pthread -ldl

programs: $(PROGRAMS)
$(PROGRAMS): $(PROGRAM_HEADERS) | device $(BUILD)/programs

$(BUILD)/programs $(BUILD)/unit:
	@mkdir -p $@

$(BUILD)/programs/%: %.c
	$(CC) $(PROJECT_CFLAGS) $(PROGRAM_FLAGS) $< -o $@ $(PROGRAM_LIBS)

$(BUILD)/programs/%.so: %.c
	$(CC) $(PROJECT_CFLAGS) $(PROGRAM_FLAGS) -shared -fPIC $< -o $@ $(PROGRAM_LIBS)

$(BUILD)/programs/%.so: %.cc
	$(CXX) -Wall -Wextra $(WERROR) $(PROGRAM_FLAGS) -shared -fPIC $< -o $@ $(PROGRAM_LIBS)

$(BUILD)/programs/runtime_client_static: runtime_client.c
	$(CC) $(PROJECT_CFLAGS) $(PROGRAM_FLAGS) -DSTATIC_RUNTIME $< -o $@ $(CUDA_LIBRARIES)/libcudart_static.a -pthread -ldl -lrt

$(BUILD)/programs/libcollectives.so: private PROGRAM_LIBS += -l:libnccl.so.2
$(BUILD)/programs/libtorch_python.so: private PROGRAM_FLAGS += -Wl,-soname,libtorch_python.so
$(BUILD)/programs/libbench.so: private PROGRAM_FLAGS += -O2
REPORTERS := $(addprefix $(BUILD)/programs/,history life longrun one_of_many libbench.so)
$(REPORTERS): $(BUILD)/programs/libc10.so
$(REPORTERS): private PROGRAM_LIBS += -L$(BUILD)/programs -lc10 -Wl,-rpath,'$$ORIGIN'

# ---- Builds under the sanitizers

SANITIZE := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer

# A unit test links what it needs of the analyzer. To reach static functions, or the shim's code, it includes a file by
# its path from the root: #include "preload/base/redact.c".
UNIT_SOURCES := $(wildcard tests/unit/test_*.c)
UNIT_FLAGS = $(ANALYZER_CFLAGS) -Ipreload -iquote . $(CUDA_INCLUDE)

unit-tests: $(UNIT_SOURCES:tests/unit/%.c=$(BUILD)/unit/%)

$(BUILD)/libanalyzer.a: $(filter-out %/main.c.o,$(ANALYZER_OBJECTS))
	rm -f $@ && $(AR) rcsT $@ $^

$(BUILD)/unit/%: $(BUILD)/obj/tests/unit/%.c.o $(BUILD)/libanalyzer.a | $(BUILD)/unit
	$(CC) $(CFLAGS) $^ -o $@ -lcmocka -Wl,--as-needed $(ANALYZER_LIBS)

.PRECIOUS: $(BUILD)/obj/tests/unit/%.o
$(BUILD)/obj/tests/unit/%.o: tests/unit/%
	@mkdir -p $(@D)
	$(CC) $(PROJECT_CFLAGS) $(UNIT_FLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

-include $(UNIT_SOURCES:%=$(BUILD)/obj/%.d)

# fuzz.mk builds it and the unit tests, from the same objects as the fuzzer.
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

# Subjects that need rules of their own
-include $(filter-out %/tests.mk,$(wildcard tests/make/*.mk))
