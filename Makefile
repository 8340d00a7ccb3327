# `make` builds the shim and the analyzer. README.md lists the other targets.

BUILD ?= build
CFLAGS ?= -O2 -g
WERROR ?=
PROJECT_CFLAGS = -std=gnu11 -D_GNU_SOURCE -Wall -Wextra $(WERROR) -Iinclude

# Intel's Skylake and Cascade Lake decode slowly around a jump that lies across 32 bytes. Empty where it is unknown.
ALIGN_JUMPS := $(shell out=$$(mktemp) && flag=-Wa,-mbranches-within-32B-boundaries && \
    $(CC) -Werror $$flag -x c -c /dev/null -o "$$out" 2>/dev/null && echo $$flag; rm -f "$$out")

SHIM_SOURCES := $(wildcard preload/*/*.c preload/*/*.S)
SHIM_OBJECTS := $(SHIM_SOURCES:%=$(BUILD)/obj/%.o)
SHIM_CFLAGS = -Ipreload -fPIC -fvisibility=hidden -flto=auto -fno-plt $(ALIGN_JUMPS)
# -z nodelete: exit handlers and thread destructors point into the library.
SHIM_LDFLAGS = -shared -Wl,-Bsymbolic,-z,defs,-z,nodelete,--as-needed -Wl,-soname,libgraphwatch.so

ANALYZER_SOURCES := $(wildcard analyzer/*/*.c analyzer/*/*/*.c)
ANALYZER_OBJECTS := $(ANALYZER_SOURCES:%=$(BUILD)/obj/%.o)
ANALYZER_CFLAGS = -Ianalyzer
ANALYZER_LTO = -flto=auto $(ALIGN_JUMPS)
ANALYZER_LIBS = -ljansson -ldw -lelf -liberty -lm -ldl -pthread $(if $(filter -static,$(ANALYZER_LDFLAGS)),-lz -llzma -lbz2 -lzstd)

PREFIX ?= /usr/local
# A shell leaves the tilde in PREFIX=~/.local alone, and so do the quotes below.
override PREFIX := $(if $(filter ~%,$(firstword $(PREFIX))),$(subst ~,$(HOME),$(PREFIX)),$(PREFIX))
SHIM_FOLDER = lib/graphwatch
MAN_PAGE = share/man/man1/graphwatch.1
BASH_COMPLETION = share/bash-completion/completions/graphwatch
ZSH_COMPLETION = share/zsh/site-functions/_graphwatch
FISH_COMPLETION = share/fish/vendor_completions.d/graphwatch.fish

.PHONY: all install uninstall clean
all: $(BUILD)/libgraphwatch.so $(BUILD)/graphwatch

$(BUILD)/libgraphwatch.so: $(SHIM_OBJECTS)
	$(CC) $(CFLAGS) $(SHIM_CFLAGS) $(SHIM_LDFLAGS) $(LDFLAGS) $^ -o $@ -ldl -lpthread

$(BUILD)/obj/preload/%.o: preload/%
	@mkdir -p $(@D)
	$(CC) $(PROJECT_CFLAGS) $(SHIM_CFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

$(BUILD)/graphwatch: $(ANALYZER_OBJECTS)
	$(CC) $(CFLAGS) $(ANALYZER_LTO) $(ANALYZER_LDFLAGS) $(LDFLAGS) $^ -o $@ $(ANALYZER_LIBS)

$(BUILD)/obj/analyzer/%.o: analyzer/%
	@mkdir -p $(@D)
	$(CC) $(PROJECT_CFLAGS) $(ANALYZER_CFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

# Every record passes through several of these files, which are much faster optimised as one.
$(foreach layer,read model load,$(BUILD)/obj/analyzer/$(layer)/%.o): private ANALYZER_CFLAGS += $(ANALYZER_LTO)

# Files that are built into the analyzer
$(BUILD)/obj/analyzer/cli/commands/explain.c.o: $(wildcard docs/rules/*.md)
$(BUILD)/obj/analyzer/cli/commands/manual.c.o: docs/commands.md
$(BUILD)/obj/analyzer/cli/commands/completion.c.o: analyzer/cli/commands/completion.bash
$(BUILD)/obj/analyzer/doctor/python.c.o: analyzer/doctor/python_facts.py

# graphwatch finds its shim from where it lies itself, so an installation can be moved.
install: all
	install -D -m 755 $(BUILD)/graphwatch "$(DESTDIR)$(PREFIX)/bin/graphwatch"
	install -D -m 644 $(BUILD)/libgraphwatch.so "$(DESTDIR)$(PREFIX)/$(SHIM_FOLDER)/libgraphwatch.so"
	$(call install_printed,manual,$(MAN_PAGE))
	$(call install_printed,completion bash,$(BASH_COMPLETION))
	$(call install_printed,completion zsh,$(ZSH_COMPLETION))
	$(call install_printed,completion fish,$(FISH_COMPLETION))

install_printed = install -D -m 644 /dev/null "$(DESTDIR)$(PREFIX)/$2" && $(BUILD)/graphwatch $1 >"$(DESTDIR)$(PREFIX)/$2"

uninstall:
	cd "$(DESTDIR)$(PREFIX)" && rm -f bin/graphwatch $(SHIM_FOLDER)/libgraphwatch.so $(MAN_PAGE) $(BASH_COMPLETION) \
	    $(ZSH_COMPLETION) $(FISH_COMPLETION) && { rmdir $(SHIM_FOLDER) 2>/dev/null || true; }

# The HTML report holds its own scripts, and dygraphs with its licence. Without those it has no timeline.
CHART_LIBRARY ?= /usr/share/javascript/dygraphs/dygraph.min.js
CHART_LICENCE ?= /usr/share/doc/libjs-dygraphs/copyright
CHART_FILES := $(wildcard $(CHART_LIBRARY) $(CHART_LICENCE))
CHART_FLAGS = $(if $(word 2,$(CHART_FILES)),-DCHART_LIBRARY='"$(CHART_LIBRARY)"' -DCHART_LICENCE='"$(CHART_LICENCE)"',\
    $(warning no $(filter-out $(CHART_FILES),$(CHART_LIBRARY) $(CHART_LICENCE)): reports will lack their timeline. Install libjs-dygraphs))
# A package's files are older than the build, so it takes a stamp to notice that they have come.
CHART_STAMP := $(BUILD)/obj/chart-files-$(words $(CHART_FILES))
$(BUILD)/obj/analyzer/output/html/report.c.o: private ANALYZER_CFLAGS += $(CHART_FLAGS)
$(BUILD)/obj/analyzer/output/html/report.c.o: $(wildcard $(addprefix analyzer/output/html/*.,css html js)) $(CHART_FILES) $(CHART_STAMP)
$(CHART_STAMP):
	@mkdir -p $(@D) && rm -f $(@D)/chart-files-* && touch $@

clean:
	rm -rf $(BUILD)

-include $(SHIM_OBJECTS:.o=.d) $(ANALYZER_OBJECTS:.o=.d)
-include tests/make/tests.mk
