#include "columns.h"

#include "terminal.h"

#include <stdio.h>

void columns_add_row(struct columns *table, const char *const cells[])
{
    for (size_t column = 0; table->alignment[column]; column++)
        PUSH(&table->cells, cells[column]);
}

static void print_row(const struct columns *table, const char *const *row, const int widths[], bool heading)
{
    for (size_t column = 0; table->alignment[column]; column++) {
        bool left = table->alignment[column] == 'l', last = !table->alignment[column + 1];
        if (last && !*(row[column] ?: ""))
            break;
        int width = !left ? widths[column] : last ? 0 : -widths[column];
        if (heading)
            printf("  %s", styled(STYLE_DIM, format("%*s", width, row[column])));
        else
            printf("  %*s", width, row[column]);
    }
    putchar('\n');
}

void columns_print(struct columns *table)
{
    size_t count = strlen(table->alignment);
    int *widths = keep(count * sizeof *widths);
    for (size_t at = 0; at < table->cells.count; at += count)
        for (size_t column = 0; table->cells.items[at + 1] && column < count; column++)
            widths[column] = MAX(widths[column], (int)strlen(table->cells.items[at + column] ?: ""));
    for (size_t at = 0; at < table->cells.count; at += count) {
        if (table->cells.items[at + 1])
            print_row(table, &table->cells.items[at], widths, at == 0);
        else
            printf("  %s\n", styled(STYLE_DIM, table->cells.items[at]));
    }
    RELEASE(&table->cells);
}
