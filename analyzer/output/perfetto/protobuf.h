/* Writes the wire format of protocol buffers: numbers, strings and nested messages. */
#pragma once

#include "support/base.h"

#include <stdio.h>

enum { PROTOBUF_DEPTH = 4 };

/* A field of the outermost message goes to the file as soon as it is closed. */
struct protobuf {
    FILE *file;
    VECTOR(uint8_t) bytes;
    size_t open[PROTOBUF_DEPTH], depth; /* where the open messages' contents begin */
};

void protobuf_number(struct protobuf *out, unsigned field, uint64_t value);
void protobuf_text(struct protobuf *out, unsigned field, const char *text);
void protobuf_open(struct protobuf *out, unsigned field);
void protobuf_close(struct protobuf *out);
