#include "memory_series.h"

#include "spans.h"

course_list courses_for(const struct process *process, size_t limit)
{
    course_list courses = {0};
    FOR_EACH_DEVICE(device, &process->ledger) {
        PUSH(&courses, (struct memory_course){.device = device->index, .grain = 1});
    }
    FOR_EACH(course, &courses) {
        course->limit = MAX(limit / courses.count, LEAST_LIMIT);
    }
    return courses;
}

void courses_release(course_list *courses)
{
    FOR_EACH(course, courses) {
        RELEASE(&course->levels);
    }
    RELEASE(courses);
}

bool course_has_part(const struct memory_course *course, enum part part)
{
    FOR_EACH(level, &course->levels) {
        if (level->parts[part])
            return true;
    }
    return false;
}

/* A stretch that is followed by a pause keeps its last level too, or its peak would seem to last through the pause. */
static void merge(struct memory_course *course)
{
    struct level *levels = course->levels.items;
    struct mergeable range = mergeable_of(course->levels.count, course->limit);
    size_t kept = range.from, end;
    for (size_t start = range.from; start < range.to; start = end) {
        uint64_t stretch = levels[start].time / course->grain;
        size_t peak = start;
        for (end = start + 1; end < range.to && levels[end].time / course->grain == stretch; end++)
            peak = levels[end].in_use >= levels[peak].in_use ? end : peak;
        levels[kept++] = levels[peak];
        if (peak != end - 1 && (end == range.to || levels[end].time / course->grain > stretch + 1))
            levels[kept++] = levels[end - 1];
    }
    memmove(levels + kept, levels + range.to, (course->levels.count - range.to) * sizeof *levels);
    course->levels.count -= range.to - kept;
}

static void add_level(struct memory_course *course, const struct usage *usage)
{
    struct level level = {.time = MIN(usage->time, INT64_MAX), .in_use = usage->in_use};
    memcpy(level.parts, usage->parts, sizeof level.parts);
    if (course->levels.count && !memcmp(LAST(&course->levels).parts, level.parts, sizeof level.parts))
        return;
    PUSH(&course->levels, level);
    if (course->levels.count <= course->limit)
        return;
    for (merge(course); !has_room_to_spare(course->levels.count, course->limit); merge(course))
        course->grain *= 2;
}

static bool changes_memory(enum record_tag tag)
{
    return tag == TAG_tensor_alloc || tag == TAG_tensor_free || tag == TAG_allocate || tag == TAG_release ||
           tag == TAG_device_memory || tag == TAG_instantiate;
}

void courses_follow(course_list *courses, const struct replay *replay, const struct record *record)
{
    if (!changes_memory(record->tag))
        return;
    const struct ledger *ledger = &replay->process->ledger;
    FOR_EACH(course, courses) {
        if (!ledger->devices[course->device])
            continue;
        struct usage usage = ledger_usage(ledger, ledger->devices[course->device]);
        add_level(course, &usage);
    }
}
