# The fuzzer. It shares its objects with the sanitized analyzer. docs/contributing/fuzzing.md says how to run it.

FUZZ_SECONDS ?= 3600
# Tracing comparisons takes a third of the time, and numbers in a trace are not stored as they are compared.
FUZZ_SANITIZE = $(SANITIZE) -fsanitize=fuzzer-no-link -fno-sanitize-coverage=stack-depth,trace-cmp,indirect-calls

.PHONY: fuzz fuzzer
fuzz:
	@scripts/setup-system build device test
	@$(SUBMAKE) -s all programs fuzzer
	@GRAPHWATCH_TEST_BUILD=$(BUILD) $(TOOLS)/python tests/harness/fuzz_harness.py $(FUZZ_SECONDS) $(FUZZ_OPTIONS)

fuzzer:
	@$(MAKE) CC=clang ANALYZER_LTO= BUILD=$(BUILD)/sanitized CFLAGS='$(FUZZ_SANITIZE)' \
	    $(addprefix $(BUILD)/sanitized/,graphwatch fuzz) unit-tests

FUZZ_SOURCES := $(filter-out %/mark.c,$(wildcard tests/fuzz/*.c))
FUZZ_OBJECTS := $(FUZZ_SOURCES:%=$(BUILD)/obj/%.o)
FUZZ_WRAPPED = $(shell grep -oP '^WRAP.\K\w+' tests/fuzz/sandbox.c)
FUZZED_OBJECTS := $(BUILD)/obj/first-mark.o $(BUILD)/obj/renamed-main.o \
    $(filter-out %/main.c.o,$(ANALYZER_OBJECTS)) $(BUILD)/obj/last-mark.o

$(BUILD)/fuzz: $(FUZZED_OBJECTS) $(FUZZ_OBJECTS)
	$(CC) $(CFLAGS) -fsanitize=fuzzer $(FUZZ_WRAPPED:%=-Wl,--wrap=%) $^ -o $@ $(ANALYZER_LIBS)

# The harness is not what is being explored, so it gets no sanitizer and no counters.
$(BUILD)/obj/tests/fuzz/%.o: tests/fuzz/%
	@mkdir -p $(@D)
	$(CC) $(PROJECT_CFLAGS) $(ANALYZER_CFLAGS) -O2 -g -MMD -MP -c $< -o $@

$(BUILD)/obj/%-mark.o: tests/fuzz/mark.c
	@mkdir -p $(@D)
	$(CC) -DMARK=$* -c $< -o $@

$(BUILD)/obj/renamed-main.o: $(BUILD)/obj/analyzer/cli/main.c.o
	objcopy --redefine-sym main=analyzer_main $< $@

-include $(FUZZ_OBJECTS:.o=.d)
