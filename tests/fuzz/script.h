/* A trace as a list of entries that can be changed freely and written back. It follows trace_records.def. */
#pragma once

#include "mutate.h"
#include "read/layout.h"

enum { MOST_FIELDS = 16 };

enum field_kind { IS_NONE, IS_NUMBER, IS_ADDRESS, IS_HANDLE, IS_TEXT, IS_STRING, IS_STACK, IS_SITE };

struct layout {
    const char *name, *class; /* NULL if the tag is not in use */
    struct {
        enum field_kind kind;
        const char *name;
    } fields[MOST_FIELDS];
};

extern const struct layout layouts[TAGS];

/* The start of a chunk is an entry too. Its fields are its flags, the chunks that are missing before, its epoch. */
enum { TAG_chunk = 0 };

struct entry {
    uint8_t tag;
    uint64_t pause, values[MOST_FIELDS];
    struct text text; /* of every TEXT field */
};

struct script {
    struct trace_header header;
    VECTOR(struct entry) entries;
};

#define FOR_EACH_FIELD(field, tag) for (size_t field = 0; layouts[tag].fields[field].kind; field++)

/* Takes what it can of any file. */
struct script script_read(struct text file);
void script_write(const struct script *script, byte_list *file);
