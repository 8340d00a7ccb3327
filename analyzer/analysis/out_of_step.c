#include "out_of_step.h"

#include "load/second_pass.h"
#include "model/job/places.h"

/* A line with more runs than this keeps no rhythm. */
enum { MOST_RUNS = 1 << 12, MOST_CALLS_COMPARED = 1 << 16 };

/* So many visits in a row, each after that many more collectives than the visit before. */
struct run {
    uint64_t visits, calls_between;
};

struct line {
    uint64_t key; /* of the whole stack */
    uint64_t calls;
    VECTOR(struct run) runs;
    UT_hash_handle hh;
};

struct step_mark {
    uint64_t calls, step; /* the calls from this index on were made in that step */
};

struct course {
    size_t member;
    uint64_t calls, known_from; /* the latter: the calls made by the end of the last gap */
    struct line *lines;
    VECTOR(struct line *) by_stack;
    VECTOR(struct step_mark) steps;
};

/* Hosts may keep the program under different paths. */
static uint64_t key_of_stack(const struct symbols *symbols, uint32_t stack)
{
    uint64_t key = 0;
    for (const struct frame *frame = frame_of(symbols, stack); frame->defined; frame = frame_of(symbols, frame->caller))
        key = mix(mix(key, hash_string(base_name(frame->file))), frame->line);
    return key;
}

static void visit(struct course *course, const struct symbols *symbols, uint32_t stack)
{
    if (!frame_of(symbols, stack)->defined)
        return;
    EXTEND(&course->by_stack, (size_t)stack + 1);
    struct line **known = &course->by_stack.items[stack];
    struct line *line = *known = *known ?: TABLE_ENSURE(course->lines, key_of_stack(symbols, stack));
    uint64_t between = course->calls - line->calls;
    line->calls = course->calls;
    if (line->runs.count && LAST(&line->runs).calls_between == between)
        LAST(&line->runs).visits++;
    else if (line->runs.count <= MOST_RUNS)
        PUSH(&line->runs, (struct run){1, between});
}

static void forget_visits(struct course *course)
{
    for (struct line *line = course->lines; line; line = line->hh.next) {
        RELEASE(&line->runs);
        line->calls = 0;
    }
}

static void follow(void *state, const struct loader *loader, const struct record *record)
{
    struct course *course = state;
    uint64_t before = course->calls, step = loader->process->steps.step;
    if (record->tag == TAG_gap)
        forget_visits(course);
    else if (record->tag == TAG_tensor_alloc)
        visit(course, loader->symbols, site_of(loader->symbols, record->tensor_alloc.site)->stack);
    else if (record->tag == TAG_allocate)
        visit(course, loader->symbols, record->allocate.stack);
    else if (record->tag == TAG_launch)
        visit(course, loader->symbols, record->launch.stack);
    else if (record->tag == TAG_collective)
        visit(course, loader->symbols, record->collective.stack);
    course->calls = MAX(before, load_nccl_collectives_so_far(loader, course->member));
    if (loader->gap.is_open)
        course->known_from = course->calls + 1;
    else if (course->calls > before && (!course->steps.count || LAST(&course->steps).step != step))
        PUSH(&course->steps, (struct step_mark){before, step});
}

static struct course course_of(const struct member *member)
{
    struct course course = {0};
    while (member->process->nccl.members.items[course.member] != member)
        course.member++;
    process_watch(member->process, (struct watcher){follow, &course});
    return course;
}

static void release_course(struct course *course)
{
    forget_visits(course);
    HASH_CLEAR(hh, course->lines);
    RELEASE(&course->by_stack);
    RELEASE(&course->steps);
}

static uint64_t step_of_call(const struct course *course, uint64_t index)
{
    size_t low = 0;
    for (size_t high = course->steps.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (course->steps.items[middle].calls <= index)
            low = middle + 1;
        else
            high = middle;
    }
    return low && index < course->calls ? course->steps.items[low - 1].step : 0;
}

/* ---- One line's visits on both ranks */

struct walk {
    const struct line *line;
    size_t run;
    uint64_t in_run, calls;
};

static bool next_visit(struct walk *walk, uint64_t known_from)
{
    do {
        if (walk->run == walk->line->runs.count)
            return false;
        const struct run *run = &walk->line->runs.items[walk->run];
        walk->calls += run->calls_between;
        walk->in_run = (walk->in_run + 1) % run->visits;
        walk->run += !walk->in_run;
    } while (walk->calls < known_from);
    return true;
}

/* The stretch from one visit to the next in which the ranks parted for good, and the stretch before it. */
struct drift {
    uint64_t stretches_in_step, start_before, start, ends[2];
    uint64_t shortest_stretch; /* of those in step, but for the first */
    uint64_t later_visits, later_shifts;
};

static struct drift drift_of(const struct line *first, const struct line *second, uint64_t known_from, uint64_t trouble)
{
    struct walk a = {.line = first}, b = {.line = second};
    struct drift drift = {.start_before = known_from, .start = known_from, .shortest_stretch = UINT64_MAX};
    for (uint64_t offset = 0;
         MIN(a.calls, b.calls) <= trouble && next_visit(&a, known_from) && next_visit(&b, known_from);
         offset = a.calls - b.calls) {
        if (a.calls == b.calls) {
            bool is_new = a.calls > drift.start;
            drift = (struct drift){.stretches_in_step = drift.stretches_in_step + is_new,
                                   .start_before = is_new ? drift.start : drift.start_before,
                                   .start = a.calls,
                                   .shortest_stretch = is_new && drift.stretches_in_step
                                                           ? MIN(drift.shortest_stretch, a.calls - drift.start)
                                                           : drift.shortest_stretch};
        } else if (!drift.later_visits++) {
            drift.ends[0] = a.calls;
            drift.ends[1] = b.calls;
        } else {
            drift.later_shifts += a.calls - b.calls != offset;
        }
    }
    return drift;
}

/* A line that depends on the data is run now and then, or drifts at almost every visit. */
static bool keeps_time(const struct drift *drift, const struct course *course, uint64_t known_from)
{
    uint64_t step = step_of_call(course, drift->start - (drift->start > 0));
    uint64_t steps = step - MIN(step, step_of_call(course, known_from));
    return drift->later_visits && drift->stretches_in_step && 2 * drift->stretches_in_step >= steps &&
           2 * drift->later_shifts < drift->later_visits;
}

/* A rank that once leaves out a line with no collective comes to it a stretch late from then on, as if it had made more
 * calls. But the other lines of that rhythm stay in step. */
static bool is_missed_visit(const struct drift *drift, uint64_t others_in_step_until)
{
    return others_in_step_until >= MAX(drift->ends[0], drift->ends[1]) &&
           MIN(drift->ends[0], drift->ends[1]) - drift->start >= drift->shortest_stretch;
}

struct rhythm {
    uint64_t key;           /* its shortest stretch */
    uint64_t in_step_until; /* the calls made by the last visit in step to any of its lines */
    UT_hash_handle hh;
};

static struct drift clearest_drift(const struct course courses[2], uint64_t trouble)
{
    uint64_t known_from = MAX(courses[0].known_from, courses[1].known_from);
    VECTOR(struct drift) drifts = {0};
    struct rhythm *rhythms = NULL;
    for (const struct line *line = courses[0].lines; line; line = line->hh.next) {
        const struct line *twin = TABLE_FIND(courses[1].lines, line->key);
        if (!twin || MAX(line->runs.count, twin->runs.count) > MOST_RUNS)
            continue;
        struct drift drift = drift_of(line, twin, known_from, trouble);
        struct rhythm *rhythm = TABLE_ENSURE(rhythms, drift.shortest_stretch);
        if (keeps_time(&drift, &courses[0], known_from))
            PUSH(&drifts, drift);
        rhythm->in_step_until = MAX(rhythm->in_step_until, drift.start);
    }
    struct drift best = {0};
    FOR_EACH(drift, &drifts) {
        if (drift->stretches_in_step > best.stretches_in_step &&
            !is_missed_visit(drift, TABLE_ENSURE(rhythms, drift->shortest_stretch)->in_step_until))
            best = *drift;
    }
    HASH_CLEAR(hh, rhythms);
    RELEASE(&drifts);
    return best;
}

/* ---- The call that made the difference */

struct surplus {
    uint64_t key;
    int64_t calls;
    uint64_t first_index; /* plus one */
    UT_hash_handle hh;
};

static void count_calls(struct surplus **by_place, const struct member *member, uint64_t from, uint64_t to, int weight,
                        bool notes_index)
{
    const struct sequence *sequence = sequence_of(member, LANE_COLLECTIVES, 0);
    struct sequence_reader reader = sequence_open(sequence);
    sequence_skip(&reader, from);
    struct issue issue;
    for (uint64_t index = from; index < MIN(to, from + MOST_CALLS_COMPARED) && sequence_next(&reader, &issue);
         index++) {
        const struct call *call = &sequence->calls.items[issue.call];
        struct place place = place_of_site(member->process, call->site);
        struct surplus *surplus =
            TABLE_ENSURE(*by_place, mix(mix(hash_string(base_name(place.file)), place.line), call->signature));
        surplus->calls += weight;
        surplus->first_index = surplus->first_index ?: notes_index ? index + 1 : 0;
    }
    sequence_close(&reader);
}

/* Ranks may rightly make a call from different lines, but then they did so in the stretch before too. */
static uint64_t extra_call(const struct member *maker, const struct member *other, const struct drift *drift)
{
    struct surplus *by_place = NULL;
    count_calls(&by_place, maker, drift->start, MAX(drift->ends[0], drift->ends[1]), 1, true);
    count_calls(&by_place, other, drift->start, MIN(drift->ends[0], drift->ends[1]), -1, false);
    count_calls(&by_place, maker, drift->start_before, drift->start, -1, false);
    count_calls(&by_place, other, drift->start_before, drift->start, 1, false);
    uint64_t first = 0;
    for (const struct surplus *surplus = by_place; surplus && !first; surplus = surplus->hh.next)
        first = surplus->calls > 0 ? surplus->first_index : 0;
    HASH_CLEAR(hh, by_place);
    return first;
}

struct parting find_parting(const struct member *first, const struct member *second, uint64_t trouble)
{
    if (first->process->is_summary || second->process->is_summary || first->process == second->process)
        return (struct parting){0};
    const struct member *members[] = {first, second};
    struct course courses[] = {course_of(first), course_of(second)};
    struct parting parting = {.step_of_trouble = step_of_call(&courses[0], trouble)};
    struct drift drift = clearest_drift(courses, trouble);
    bool maker = drift.ends[1] > drift.ends[0];
    uint64_t extra = drift.later_visits ? extra_call(members[maker], members[!maker], &drift) : 0;
    if (extra)
        parting = (struct parting){members[maker], members[!maker], extra - 1, step_of_call(&courses[maker], extra - 1),
                                   parting.step_of_trouble};
    release_course(&courses[0]);
    release_course(&courses[1]);
    return parting;
}
