/* Strings, frames and tensor sites. Each is written once in every epoch that refers to it, and keeps its id for the
 * life of the process, save a site that no live tensor has.
 * Everything here needs the recorder's lock; an id of 0 means none. */
#pragma once

#include "base/containers.h"
#include "trace_format.h"

struct definition {
    enum record_tag tag;
    uint32_t written_in; /* the epoch, plus one */
    bool is_lasting;     /* it is in the head or in the digest */
    bool is_in_use;      /* of a site, while unused ones are being collected */
    union {
        struct record_string string;
        struct record_python_frame python_frame;
        struct record_native_frame native_frame;
        struct record_tensor_site tensor_site;
    };
};

/* For names that the job makes, of which there may be any number. Once the table is full they get a stand-in. */
uint32_t intern_text(const char *bytes, size_t length);
uint32_t intern_jobs_string(const char *string);
/* For the few that the shim makes, or a library's header gives. */
uint32_t intern_string(const char *string);
/* The frames are all of one kind and go from the outermost in, without ids. Once the table fills, it loses its middle.
 */
uint32_t intern_stack(uint32_t caller, const struct definition *stack, size_t count);
void expect_site(uint32_t stack, uint64_t size, uint32_t device);
/* The values of `live_sites` are the sites that must keep their ids. */
uint32_t intern_site(uint32_t stack, uint64_t size, uint32_t device, const struct map *live_sites);

struct definition *definition_of_string(uint32_t id);
struct definition *definition_of_frame(uint32_t id);
struct definition *definition_of_site(uint32_t id);

uint64_t hash_bytes(const void *bytes, size_t length);

enum full_table { FULL_OF_GENERATED_NAMES = 1, FULL_OF_NAMES = 2, FULL_OF_WHOLE_STACKS = 4, FULL_OF_STACKS = 8 };
unsigned definitions_full_tables(void);
