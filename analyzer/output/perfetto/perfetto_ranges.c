#include "perfetto_ranges.h"

#include "trace_ranges.h"

#include <inttypes.h>

/* Ranges that are started and never ended would take a track each. */
enum { MOST_TRACKS = 1024 };

static struct range_track *find_track(const struct range_tracks *tracks, struct range_track wanted)
{
    FOR_EACH(track, &tracks->list) {
        if (track->id == wanted.id && track->domain == wanted.domain && track->thread == wanted.thread)
            return track;
    }
    return NULL;
}

static struct range_track key_of(const struct loader *loader, uint64_t id, uint32_t domain)
{
    return (struct range_track){.id = id, .domain = domain, .thread = id == RANGE_PUSHED ? loader->thread : 0};
}

static struct range_track *track_for(struct range_tracks *tracks, const struct loader *loader,
                                     struct range_track wanted)
{
    struct range_track *found = find_track(tracks, wanted);
    FOR_EACH(track, &tracks->list) {
        if (!found && wanted.id != RANGE_PUSHED && track->id != RANGE_PUSHED && track->domain == wanted.domain &&
            !track->depth) {
            found = track;
            found->id = wanted.id;
        }
    }
    if (found || tracks->list.count == MOST_TRACKS)
        return found;
    const char *domain = string_of(loader->symbols, wanted.domain);
    wanted.track = perfetto_track(tracks->trace, tracks->parent,
                                  format("NVTX%s%s%s", *domain ? " " : "", domain,
                                         wanted.id == RANGE_PUSHED ? format(", thread %" PRIu64, wanted.thread) : ""));
    PUSH(&tracks->list, wanted);
    return &LAST(&tracks->list);
}

static void begin(struct range_tracks *tracks, const struct loader *loader, struct range_track key,
                  enum event_type type, const char *name)
{
    struct range_track *track = track_for(tracks, loader, key);
    if (!track)
        return;
    track->depth += type == EVENT_SLICE_BEGIN;
    perfetto_open(tracks->trace, track->track, type, tracks->start + loader->time, name);
    perfetto_close(tracks->trace);
}

static const char *name_of(const struct loader *loader, uint32_t name, struct text rare_name)
{
    return name ? string_of(loader->symbols, name) : printable(rare_name.bytes, rare_name.length);
}

void range_tracks_follow(struct range_tracks *tracks, const struct loader *loader, const struct record *record)
{
    if (record->tag == TAG_range_begin) {
        const struct record_range_begin *range = &record->range_begin;
        begin(tracks, loader, key_of(loader, range->id, range->domain), EVENT_SLICE_BEGIN,
              name_of(loader, range->name, range->rare_name));
    } else if (record->tag == TAG_mark) {
        begin(tracks, loader, key_of(loader, RANGE_PUSHED, record->mark.domain), EVENT_INSTANT,
              name_of(loader, record->mark.name, record->mark.rare_name));
    } else if (record->tag == TAG_range_end) {
        struct range_track *track = find_track(tracks, key_of(loader, record->range_end.id, record->range_end.domain));
        if (!track || !track->depth)
            return;
        track->depth--;
        perfetto_end_slice(tracks->trace, track->track, tracks->start + loader->time);
    }
}

void range_tracks_finish(struct range_tracks *tracks, uint64_t time)
{
    FOR_EACH(track, &tracks->list) {
        for (; track->depth; track->depth--)
            perfetto_end_slice(tracks->trace, track->track, tracks->start + time);
    }
    RELEASE(&tracks->list);
}
