#include "sharing.h"

#include "support/words.h"

const char *card_of(const struct process *process, uint64_t device)
{
    return process_property(process, format("device.%lu.uuid", device));
}

bool lived_together(const struct process *a, const struct process *b)
{
    uint64_t a_start = a->trace.header.start_us, b_start = b->trace.header.start_us;
    return a_start <= b_start + b->duration && b_start <= a_start + a->duration;
}

static bool uses_card(const struct process *process, const char *uuid)
{
    FOR_EACH(property, &process->properties) {
        if (ends_with(property->key, ".uuid") && !strcmp(property->value, uuid))
            return true;
    }
    return false;
}

struct sharing find_sharing(const struct job *job, const struct process *process, const struct device *device)
{
    const char *uuid = card_of(process, device->index);
    process_list others = {0};
    FOR_EACH(other, &job->processes) {
        if (uuid && *other != process && uses_card(*other, uuid) && lived_together(process, *other))
            PUSH(&others, *other);
    }
    struct sharing sharing = {others.count ? name_processes(&others) : "",
                              device->most_rest > MORE_THAN_A_CONTEXT ? device->most_rest : 0};
    RELEASE(&others);
    return sharing;
}

const char *describe_sharing(struct sharing sharing)
{
    if (*sharing.others)
        return format("the card is shared with %s, whose memory is part of the rest", sharing.others);
    if (sharing.unexplained_bytes)
        return format("other processes probably share the card: up to %s is not this process's allocations",
                      as_bytes(sharing.unexplained_bytes));
    return NULL;
}
