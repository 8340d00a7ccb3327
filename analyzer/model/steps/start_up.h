/* Lines that only warm graphs up: they replay each new graph a few times, before the line that puts them to work. */
#pragma once

#include "call_site.h"

struct first_launch {
    uint64_t recording;
    uint32_t line;
};

typedef VECTOR(struct first_launch) first_launch_list;

/* Returns whether no recording as new as this one had been launched. */
bool start_up_note_launch(call_site_list *sites, first_launch_list *firsts, struct call_site *site, uint64_t launch,
                          uint64_t recording);
/* Marks those lines, and says whether there are any. */
bool find_start_up(call_site_list *sites, uint64_t launches);
