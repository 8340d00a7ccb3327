/* Mutations that keep a file well-formed enough to get past the reader. */
#pragma once

#include "input.h"

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t most);

typedef VECTOR(char) byte_list;

void append(byte_list *bytes, const void *more, size_t length);
/* A random number below the bound, or 0. */
uint64_t below(uint64_t bound);
/* A number near this one, or near an edge. */
uint64_t odd_number(uint64_t usual);
/* A text like this one, or one that the analyzer looks for. It lasts until the next mutation. */
struct text odd_text(struct text usual);

/* Each appends the changed file. The donor is another file, which may be of any kind. */
void mutate_trace(byte_list *changed, struct text file, struct text donor);
void mutate_json(byte_list *changed, struct text file, struct text donor);
