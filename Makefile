# `make` builds the shim and the analyzer. README.md lists the other targets.

BUILD ?= build
CFLAGS ?= -O2 -g
WERROR ?=
PROJECT_CFLAGS = -std=gnu11 -D_GNU_SOURCE -Wall -Wextra $(WERROR) -Iinclude

SHIM_SOURCES := $(wildcard preload/*.c preload/*.S)
SHIM_OBJECTS := $(SHIM_SOURCES:%=$(BUILD)/obj/%.o)
SHIM_CFLAGS = -fPIC -fvisibility=hidden -flto=auto -fno-plt
# -z nodelete: exit handlers and thread destructors point into the library.
SHIM_LDFLAGS = -shared -Wl,-Bsymbolic,-z,defs,-z,nodelete,--as-needed -Wl,-soname,libgraphwatch.so

ANALYZER_SOURCES := $(wildcard analyzer/*.c analyzer/*/*.c)
ANALYZER_OBJECTS := $(ANALYZER_SOURCES:%=$(BUILD)/obj/%.o)
ANALYZER_CFLAGS = -Ianalyzer
ANALYZER_LIBS = -ljansson -ldw -lelf -liberty -lm -pthread $(if $(filter -static,$(ANALYZER_LDFLAGS)),-lz -llzma -lbz2 -lzstd)

.PHONY: all clean
all: $(BUILD)/libgraphwatch.so $(BUILD)/graphwatch

$(BUILD)/libgraphwatch.so: $(SHIM_OBJECTS)
	$(CC) $(CFLAGS) $(SHIM_CFLAGS) $(SHIM_LDFLAGS) $(LDFLAGS) $^ -o $@ -ldl -lpthread

$(BUILD)/obj/preload/%.o: preload/%
	@mkdir -p $(@D)
	$(CC) $(PROJECT_CFLAGS) $(SHIM_CFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

$(BUILD)/graphwatch: $(ANALYZER_OBJECTS)
	$(CC) $(CFLAGS) $(ANALYZER_LDFLAGS) $(LDFLAGS) $^ -o $@ $(ANALYZER_LIBS)

$(BUILD)/obj/analyzer/%.o: analyzer/%
	@mkdir -p $(@D)
	$(CC) $(PROJECT_CFLAGS) $(ANALYZER_CFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

# The pages that `graphwatch explain` prints are built into it.
$(BUILD)/obj/analyzer/commands/explain.c.o: $(wildcard docs/rules/*.md)

clean:
	rm -rf $(BUILD)

-include $(SHIM_OBJECTS:.o=.d) $(ANALYZER_OBJECTS:.o=.d)
-include tests/tests.mk
