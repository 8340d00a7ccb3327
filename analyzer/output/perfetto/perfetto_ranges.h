/* A process's NVTX ranges and marks, as Perfetto's slices and instants. */
#pragma once

#include "load/loader.h"
#include "perfetto_packets.h"

/* Pushed ranges nest, so a thread's share a track for each domain. A started one has a track to itself while it lasts.
 */
struct range_track {
    uint64_t track, thread, id;
    uint32_t domain;
    uint64_t depth;
};

struct range_tracks {
    struct perfetto *trace;
    uint64_t parent, start;
    VECTOR(struct range_track) list;
};

/* Call it after each record. */
void range_tracks_follow(struct range_tracks *tracks, const struct loader *loader, const struct record *record);
/* Ends the ranges that are still open. */
void range_tracks_finish(struct range_tracks *tracks, uint64_t time);
