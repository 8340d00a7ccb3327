#include "stream_caches.h"

void stream_caches_note(struct stream_caches *caches, const struct holding *segment, uint64_t line, int sign)
{
    const struct block *block = &segment->block;
    struct line_caches *all = TABLE_ENSURE(caches->lines, mix(line, block->device));
    struct stream_cache *own = TABLE_ENSURE(caches->by_line_and_stream, mix(all->key, segment->stream));
    if (!own->bytes && sign > 0) {
        all->streams++;
        all->steps_with_new_stream += all->last_such_step != block->step;
        all->last_such_step = block->step;
    }
    own->bytes += sign * block->size;
    all->bytes += sign * block->size;
    all->streams -= !own->bytes && all->streams;
    all->most_on_one_stream = MAX(all->most_on_one_stream, own->bytes);
    if (all->bytes > all->most_bytes) {
        all->most_bytes = all->bytes;
        all->most_streams = all->streams;
        all->site = (struct site){block->stack, block->context};
        all->device = block->device;
    }
}
