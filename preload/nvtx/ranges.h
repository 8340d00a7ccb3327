/* The program's NVTX ranges and marks. They open no trace, so those that are open are kept until there is one. */
#pragma once

#include "trace_ranges.h"

#include <stdint.h>

/* A name as NVTX passes it. */
struct nvtx_text {
    int type;
    const void *value;
};

#define SCOPE_OF_DOMAINS ((void *)-1)

/* Once, before any of the rest. */
void ranges_prepare(void);
/* `scope` is the domain of a registered string. Returns the handle, which is made up if it is NULL. */
void *ranges_name_handle(void *scope, void *handle, struct nvtx_text text);

/* `id` is RANGE_PUSHED for a range that the same thread pops. */
void ranges_begin(uint64_t id, void *domain, struct nvtx_text text);
void ranges_end(uint64_t id, void *domain);
void ranges_mark(void *domain, struct nvtx_text text);

/* Writes the open ranges at the start of an epoch. Needs the recorder's lock. */
void ranges_restate(void);
