/* Strings, frames and tensor sites. Each is written once in every epoch that refers to it, and keeps its id for the
 * life of the process, save a site that no live tensor has.
 * Everything here needs the recorder's lock; an id of 0 means none. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

uint32_t intern_text(const char *bytes, size_t length);
uint32_t intern_string(const char *string);
uint32_t intern_python_frame(uint32_t caller, uint32_t file, uint32_t function, uint32_t line);
uint32_t intern_native_frame(uint32_t caller, uint32_t module, uint32_t build_id, uint64_t offset);
void expect_site(uint32_t stack, uint64_t size, uint32_t device);
uint32_t intern_site(uint32_t stack, uint64_t size, uint32_t device);

void define_string(uint32_t id);
void define_stack(uint32_t id);
void define_site(uint32_t id);

uint64_t hash_bytes(const void *bytes, size_t length);
