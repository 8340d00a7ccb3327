# `make lint`. clang-tidy takes minutes, so it looks again only at files that have changed, or whose headers have.

.PHONY: lint lint-sources

lint:
	@scripts/setup-system
	@scripts/setup-torch >/dev/null
	@$(SUBMAKE) -s --keep-going --output-sync lint-sources

SHELL_SCRIPTS = .ci/run $(shell grep -lsE '^\#!/bin/(ba)?sh' scripts/*)
TIDY_SOURCES = $(filter %.c,$(SHIM_SOURCES) $(ANALYZER_SOURCES) $(PROGRAM_SOURCES) $(UNIT_SOURCES) $(FUZZ_SOURCES))
TIDY_STAMPS := $(TIDY_SOURCES:%=$(BUILD)/tidy/%.passed)
LINTERS := lint-format lint-python lint-shell lint-layers lint-thresholds lint-device

.PHONY: $(LINTERS)
lint-sources: $(LINTERS) $(TIDY_STAMPS)

lint-format:
	clang-format --dry-run -Werror $(shell find include preload analyzer tests scripts packaging -name '*.[ch]' -o -name '*.cc')

lint-python:
	$(TOOLS)/ruff check --quiet .
	$(TOOLS)/ruff format --check --quiet .
	$(TOOLS)/mypy --no-error-summary scripts/*.py scripts/bench/*.py
	$(TOOLS)/mypy --no-error-summary --cache-dir .mypy_cache/packaging packaging/*.py analyzer/doctor/*.py

lint-shell:
	shellcheck $(SHELL_SCRIPTS)
	shellcheck --shell bash analyzer/cli/commands/completion.bash

lint-layers: $(SHIM_OBJECTS) $(ANALYZER_OBJECTS)
	$(TOOLS)/python scripts/check_layers.py $(BUILD)/obj

lint-thresholds:
	! for name in $$(grep -oP '^#define \K\w+' include/thresholds.h | grep -vxE '[KM]IB|(MILLI)?SECONDS'); do \
	    grep -qrE "EITHER_SIDE\([^,]*\b$$name\b" tests/unit || echo "no unit test is on either side of $$name"; done | grep .

lint-device: device
	$(MAKE) -C tests/device tidy

$(BUILD)/tidy/analyzer/%: TIDY_FLAGS = $(ANALYZER_CFLAGS)
$(BUILD)/tidy/tests/fuzz/%: TIDY_FLAGS = $(ANALYZER_CFLAGS)
$(BUILD)/tidy/preload/%: TIDY_FLAGS = -Ipreload
$(BUILD)/tidy/tests/programs/%: TIDY_FLAGS = $(PROGRAM_INCLUDE)
$(BUILD)/tidy/scripts/%: TIDY_FLAGS = $(PROGRAM_INCLUDE)
$(BUILD)/tidy/tests/unit/%: TIDY_FLAGS = $(UNIT_FLAGS)
$(BUILD)/tidy/tests/unit/%: TIDY_OPTIONS = --checks=-bugprone-suspicious-include
# Its handlers print what they see, of signals that it raises itself.
$(BUILD)/tidy/tests/programs/probes/signals.c.passed: TIDY_OPTIONS = --checks=-bugprone-signal-handler
$(BUILD)/tidy/%.passed: % .clang-tidy tests/make/lint.mk
	@mkdir -p $(@D)
	$(CC) $(PROJECT_CFLAGS) $(TIDY_FLAGS) -MM -MP -MT $@ -MF $(@:.passed=.d) $<
	clang-tidy --quiet $(TIDY_OPTIONS) $< -- $(PROJECT_CFLAGS) $(TIDY_FLAGS) -fno-caret-diagnostics
	touch $@

-include $(TIDY_STAMPS:.passed=.d)
