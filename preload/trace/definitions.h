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

uint32_t intern_text(const char *bytes, size_t length);
uint32_t intern_string(const char *string);
uint32_t intern_python_frame(uint32_t caller, uint32_t file, uint32_t function, uint32_t line, uint32_t scope);
uint32_t intern_native_frame(uint32_t caller, uint32_t module, uint32_t build_id, uint64_t offset);
void expect_site(uint32_t stack, uint64_t size, uint32_t device);
/* The values of `live_sites` are the sites that must keep their ids. */
uint32_t intern_site(uint32_t stack, uint64_t size, uint32_t device, const struct map *live_sites);

struct definition *definition_of_string(uint32_t id);
struct definition *definition_of_frame(uint32_t id);
struct definition *definition_of_site(uint32_t id);

uint64_t hash_bytes(const void *bytes, size_t length);
