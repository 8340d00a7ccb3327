#include "unit.h"

#include "analyzer/diff/collectives.c"
#include "analyzer/diff/memory.c"
#include "analyzer/diff/runs.c"
#include "made_up.h"

static bool has_steady_step(uint64_t steps)
{
    struct process *process = new_process();
    process->steps.step = steps;
    return steady_window(process).last;
}

static bool burst_is_set_apart(uint64_t steps)
{
    struct window window = {1, steps};
    struct batched kernels = {0};
    batched_add(&kernels, window, 1, 1, 1000);
    return batched_per_step(&kernels, window).usual == 0;
}

TEST(a_steady_step_is_taken_from_enough_whole_ones)
{
    EITHER_SIDE(STEPS_FOR_A_WINDOW, has_steady_step(3), has_steady_step(2));
    EITHER_SIDE(STEPS_TO_SPLIT_WINDOW, burst_is_set_apart(8), burst_is_set_apart(7));
}

static bool has_any(difference_list *differences)
{
    bool any = differences->count;
    release_differences(differences);
    return any;
}

/* Only B allocates more after its last whole step. */
static bool last_step_shows(uint64_t finished_steps)
{
    struct profile pair[SIDES];
    FOR_EACH_SIDE(side)
    {
        struct process *process = new_process();
        growth_note_allocation(&process->growth, &(struct block){.stack = 1, .size = MIB});
        for (uint64_t step = 0; step < finished_steps; step++)
            growth_end_step(&process->growth, (struct growth_moment){.step = step + 1});
        growth_note_allocation(&process->growth, &(struct block){.stack = 1, .size = side * MIB});
        growth_note_last_work(&process->growth, &process->symbols);
        pair[side] = (struct profile){.process = process};
    }
    difference_list found = {0};
    compare_memory(&found, pair);
    return has_any(&found);
}

TEST(what_a_short_run_keeps_is_taken_from_its_end)
{
    EITHER_SIDE(STEPS_FOR_FLOORS, last_step_shows(3), last_step_shows(4));
}

/* Line 1 has those bytes, and line 2 has the same on both sides. */
static bool line_differs(enum measure measure, double a, double b, double elsewhere)
{
    struct sites sites[SIDES];
    FOR_EACH_SIDE(side)
    {
        struct sites *own = &sites[side];
        *own = (struct sites){.process = new_process()};
        add_amount(own, figures_at(own, place_of_stack(own->process, 1, 0)), measure, exactly(side == SIDE_A ? a : b));
        add_amount(own, figures_at(own, place_of_stack(own->process, 2, 0)), measure, exactly(elsewhere));
    }
    struct difference difference = {0};
    difference_list found = {0};
    compare_sites(&difference, sites, measure);
    add_difference(&found, difference);
    release_sites(&sites[SIDE_A]);
    release_sites(&sites[SIDE_B]);
    return has_any(&found);
}

TEST(a_lines_memory_differs_beyond_padding_and_if_it_matters)
{
    EITHER_SIDE(BYTES_TOLERANCE, line_differs(ALLOCATES, 1000, 1101, 0), line_differs(ALLOCATES, 1000, 1099, 0));
    EITHER_SIDE(GROWTH_TOLERANCE, line_differs(GROWS, 1000, 1501, 0), line_differs(GROWS, 1000, 1499, 0));
    EITHER_SIDE(SHARE_THAT_MATTERS, line_differs(ALLOCATES, 0, 101, 9899), line_differs(ALLOCATES, 0, 99, 9901));
}

static bool count_differs(double a, double b)
{
    return counts_differ((struct amount[]){exactly(a), exactly(b)});
}

static bool volume_differs(uint64_t a, uint64_t b)
{
    const struct profile pair[SIDES] = {{.steps_sampled = 1}, {.steps_sampled = 1}};
    struct difference difference = {0};
    difference_list found = {0};
    compare_family(&difference, pair, &(struct family){.name = "ncclAlltoAll", .bytes = {{{a}}, {{b}}}});
    add_difference(&found, difference);
    return has_any(&found);
}

static bool device_differs(const char *a_bytes, const char *b_bytes)
{
    struct profile pair[SIDES];
    FOR_EACH_SIDE(side)
    {
        struct process *process = new_process();
        PUSH(&process->properties, (struct property){"device.0.bytes", side == SIDE_A ? a_bytes : b_bytes});
        pair[side] = (struct profile){.process = process};
    }
    difference_list found = {0};
    compare_setup(&found, pair);
    return has_any(&found);
}

TEST(counts_and_sizes_differ_beyond_chance)
{
    EITHER_SIDE(COUNT_TOLERANCE, count_differs(1000, 1021), count_differs(1000, 1019));
    EITHER_SIDE(COUNT_IN_MOST_STEPS, count_differs(0, 0.5), count_differs(0, 0.49));
    EITHER_SIDE(VOLUME_TOLERANCE, volume_differs(1000, 1251), volume_differs(1000, 1250));
    EITHER_SIDE(DEVICE_SIZE_TOLERANCE, device_differs("1000", "1021"), device_differs("1000", "1019"));
}

/* A's step takes 1,000 µs. */
static bool time_differs(double b_time, uint64_t steps, size_t other_differences)
{
    struct window window = {1, steps};
    return step_time_differs(&(struct run_comparison){
        .runs = {{.window = window, .step_time = exactly(1000)}, {.window = window, .step_time = exactly(b_time)}},
        .differences.count = other_differences});
}

TEST(time_needs_more_proof_when_nothing_else_differs)
{
    EITHER_SIDE(STEPS_TO_COMPARE_TIME, time_differs(2000, 5, 0), time_differs(2000, 4, 0));
    EITHER_SIDE(TIME_TOLERANCE, time_differs(1051, 5, 1), time_differs(1049, 5, 1));
    EITHER_SIDE(TIME_TOLERANCE_ALONE, time_differs(1251, 5, 0), time_differs(1250, 5, 0));
}
