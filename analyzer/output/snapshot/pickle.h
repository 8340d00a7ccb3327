/* Writes Python's pickle format, protocol 2: lists, tuples, dictionaries, strings and integers. */
#pragma once

#include "support/table.h"

#include <stdio.h>

struct pickle {
    FILE *file;
    struct pickle_memo *memos;
    uint32_t memo_count;
};

struct pickle pickle_begin(FILE *file);
void pickle_finish(struct pickle *pickle);

/* A dictionary's items are keys and values in turn. */
enum container { PICKLE_LIST, PICKLE_TUPLE, PICKLE_DICTIONARY };
void pickle_open(struct pickle *pickle);
void pickle_close(struct pickle *pickle, enum container container);

void pickle_number(struct pickle *pickle, uint64_t number);
void pickle_boolean(struct pickle *pickle, bool value);
/* A string is written once, and referred to after that. */
void pickle_string(struct pickle *pickle, const char *text);

/* Writes the value that was remembered under this key, and returns false if there is none. */
bool pickle_recall(struct pickle *pickle, uint64_t key);
/* Remembers the value that was written last. */
void pickle_remember(struct pickle *pickle, uint64_t key);
