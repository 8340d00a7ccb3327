#include "host_hazards.h"

enum { MOST_STAGED = 256 };

void hazards_note_kept(struct host_hazards *hazards, struct kept_output seen)
{
    struct kept_output *kept = TABLE_ENSURE(hazards->kept_outputs, seen.key);
    uint64_t replays = seen.launches - (kept->writer == seen.writer ? MIN(kept->launches, seen.launches) : 0);
    kept->rises += seen.count > kept->count && seen.count - kept->count <= replays + (kept->count > 0);
    kept->has_stood_still |= seen.count == kept->count && replays;
    kept->name = seen.name;
    kept->writer = seen.writer;
    kept->allocated = seen.allocated;
    kept->replayed = seen.replayed;
    kept->count = seen.count;
    kept->launches = seen.launches;
}

struct staged *hazards_add_staged(struct host_hazards *hazards, uint64_t address, uint64_t bytes, struct site copy)
{
    FOR_EACH(known, &hazards->staged) {
        if ((*known)->address == address) {
            (*known)->bytes = MAX((*known)->bytes, bytes);
            return *known;
        }
    }
    if (hazards->staged.count == MOST_STAGED)
        return NULL;
    struct staged staged = {address, bytes, .copy = copy};
    PUSH(&hazards->staged, KEEP_COPY(staged));
    return LAST(&hazards->staged);
}

/* The parts of one tensor share their count of changes, as the halves of a double buffer do. So all must be in use. */
void hazards_note_host_tensor(struct host_hazards *hazards, const struct stream_order *order,
                              const struct tensor_name *name, const struct record_held_on_host *record)
{
    struct staging_tensor *tensor = TABLE_ENSURE(hazards->staging_tensors, mix(name->path->key, record->address));
    bool in_use = tensor->walk && tensor->walk + 1 == name->walk, was_changed = tensor->version != record->version;
    const struct staged *part = NULL;
    uint64_t bytes = 0;
    FOR_EACH(entry, &hazards->staged) {
        if ((*entry)->address - record->address >= record->size)
            continue;
        part = *entry;
        bytes += part->bytes;
        in_use &= part->launch_at_walk.stream && !order_has_finished(order, part->launch_at_walk);
    }
    tensor->version = record->version;
    tensor->walk = name->walk;
    if (!part || !in_use || tensor->was_changed)
        return;
    if (was_changed || (record->may_be_shared && part->latest_launch.position > part->launch_at_walk.position)) {
        tensor->name = name;
        tensor->staged = *part;
        tensor->was_changed = was_changed;
        tensor->is_all_copied = bytes >= record->size;
    }
}

void hazards_end_walk(struct host_hazards *hazards)
{
    FOR_EACH(staged, &hazards->staged) {
        (*staged)->launch_at_walk = (*staged)->latest_launch;
    }
}

void hazards_note_gap(struct host_hazards *hazards)
{
    FOR_EACH(staged, &hazards->staged) {
        (*staged)->launch_at_walk = (*staged)->latest_launch = (struct mark){0};
    }
}
