#include "sharing.h"

#include "support/words.h"

/* A context with its loaded kernels takes some hundreds of MiB. */
static const uint64_t MORE_THAN_A_CONTEXT = 3ull << 29;

static const char *uuid_of(const struct process *process, const struct device *device)
{
    return process_property(process, format("device.%lu.uuid", device->index));
}

static bool lived_together(const struct process *a, const struct process *b)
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

const char *describe_sharing(const struct job *job, const struct process *process, const struct device *device)
{
    const char *uuid = uuid_of(process, device), *text = NULL;
    process_list others = {0};
    FOR_EACH(other, &job->processes) {
        if (uuid && *other != process && uses_card(*other, uuid) && lived_together(process, *other))
            PUSH(&others, *other);
    }
    if (others.count)
        text = format("the card is shared with %s, whose memory is part of the rest", name_processes(&others));
    else if (device->most_rest > MORE_THAN_A_CONTEXT)
        text = format("other processes probably share the card: up to %s is not this process's allocations",
                      as_bytes(device->most_rest));
    RELEASE(&others);
    return text;
}
