/* A table whose columns are as wide as their contents. */
#pragma once

#include "support/base.h"

struct columns {
    const char *alignment; /* an l or an r for each column */
    string_list cells;
};

/* The first row is the heading. A row whose second cell is NULL is a remark that spans the table. */
#define ADD_ROW(table, ...) columns_add_row(table, (const char *[16]){__VA_ARGS__})
void columns_add_row(struct columns *table, const char *const cells[]);
/* Prints the table, and empties it. */
void columns_print(struct columns *table);
