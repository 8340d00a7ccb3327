#include "page.h"

#include <stdarg.h>

enum { LONGEST_TEXT = 2000, SHORTEST_CUT = 16 };

const char *page_shorten(const struct page *page, const char *text)
{
    size_t length = MAX(page_limit(page, LONGEST_TEXT), SHORTEST_CUT);
    if (strlen(text) <= length)
        return text;
    while (length && (text[length] & 0xc0) == 0x80)
        length--;
    return format("%.*s...", (int)length, text);
}

static void put_text(FILE *file, const char *text)
{
    for (; *text; text++) {
        if (strchr("<>&\"'", *text))
            fprintf(file, "&#%d;", *text);
        else
            fputc(*text, file);
    }
}

void put(const struct page *page, const char *markup, ...)
{
    va_list arguments;
    va_start(arguments, markup);
    for (const char *gap; (gap = strstr(markup, "%s")); markup = gap + strlen("%s")) {
        fwrite(markup, 1, gap - markup, page->file);
        put_text(page->file, page_shorten(page, va_arg(arguments, const char *)));
    }
    fputs(markup, page->file);
    va_end(arguments);
}
