/* What the parts of the page share. Findings and ranks are plain markup, so they show even where scripts are barred. */
#pragma once

#include "gate/gate.h"

#include <stdio.h>

struct page {
    FILE *file;
    const struct job *job;
    const struct outcome *outcome;
    process_list charted;
    unsigned halvings; /* how often the page has come out too large */
};

/* A limit on how much of something is shown, lowered if the page came out too large. */
static inline size_t page_limit(const struct page *page, size_t limit)
{
    return MAX(limit >> page->halvings, 1);
}

/* Cuts a text that is longer than anyone would read. */
const char *page_shorten(const struct page *page, const char *text);
/* Like fprintf with only %s, but each argument is written as text, whatever it holds. */
PRINTF(2) void put(const struct page *page, const char *markup, ...);

void put_heading(const struct page *page);
void put_findings(const struct page *page);
void put_steps(const struct page *page);
void put_memory(const struct page *page);
void put_roles(const struct page *page, const struct inventory *inventory, uint64_t device);
void put_segments(const struct page *page, const struct inventory *inventory, uint64_t device,
                  const struct out_of_memory *failure);
void put_ranks(const struct page *page);
/* The data that timeline.js draws. */
void put_timeline_data(const struct page *page);

/* The processes, those that stand out first. The caller releases the list. */
process_list processes_by_interest(const struct job *job, const struct outcome *outcome);
