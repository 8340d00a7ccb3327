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

.PHONY: all
all: $(BUILD)/libgraphwatch.so

$(BUILD)/libgraphwatch.so: $(SHIM_OBJECTS)
	$(CC) $(CFLAGS) $(SHIM_CFLAGS) $(SHIM_LDFLAGS) $(LDFLAGS) $^ -o $@ -ldl -lpthread

$(BUILD)/obj/preload/%.o: preload/%
	@mkdir -p $(@D)
	$(CC) $(PROJECT_CFLAGS) $(SHIM_CFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

-include $(SHIM_OBJECTS:.o=.d)
