#include "findings/rule.h"

JSON_FIGURE(EAGER_STEPS, "eager_steps", COUNT);
JSON_FIGURE(SHARE, "percent_of_steps", PERCENT);
TEXT_FIGURE(IS_ESTIMATE, "is_estimate", FLAG);
TEXT_FIGURE(BYTES, "bytes", BYTES);
TEXT_FIGURE(CAPTURED_BYTES, "captured_bytes", BYTES);
SUBJECT(EAGER_LINE, "eager", "eager");
SUBJECT(LARGEST, "largest-size", ""); /* its name is the variable's */
TEXT_FIGURE(SIZE, "size", COUNT);

/* The innermost line of some captured work, and the sizes that it allocated in captures and outside. */
struct captured_line {
    uint64_t key, largest_captured, largest_eager;
    number_list sizes;
    bool has_other_size;
    UT_hash_handle hh;
};

struct stack_use {
    uint64_t key;
    struct captured_line *line;
    bool is_captured;
    UT_hash_handle hh;
};

struct fallback {
    uint64_t steps, percent;
    struct site site;
    uint64_t bytes, captured_bytes;
    const char *cause;
};

struct comparison {
    struct captured_line *lines;
    struct stack_use *stacks;
    bool has_training; /* in graphs */
    uint64_t eager_forward, eager_backward;
};

static uint64_t line_key(const struct frame *stack)
{
    return mix(hash_string(stack->file), stack->line);
}

static void list_captured_lines(const struct process *process, struct comparison *comparison)
{
    FOR_EACH(group, &process->history.groups) {
        FOR_EACH(origin, &(*group)->origins) {
            const struct frame *stack = frame_of(&process->symbols, *origin);
            struct stack_use *use = TABLE_ENSURE(comparison->stacks, *origin);
            use->line = TABLE_ENSURE(comparison->lines, line_key(stack));
            use->is_captured = true;
            comparison->has_training |=
                stack->in_backward || stack->optimizer_call || (!stack->python_frame && process->has_python_stacks);
        }
    }
}

/* The percentage of the eager kernels that come from lines which graphs hold too. */
static uint64_t match_eager_lines(const struct process *process, struct comparison *comparison, struct site *busiest)
{
    uint64_t all = 0, matching = 0, most = 0;
    for (const struct habit *habit = process->step_log.habits; habit; habit = habit->hh.next) {
        const struct frame *stack = frame_of(&process->symbols, habit->site.stack);
        if (habit->kind != HABIT_EAGER_KERNELS)
            continue;
        if (!stack->python_frame || stack->in_backward) {
            comparison->eager_backward += habit->count;
            continue;
        }
        struct captured_line *line = TABLE_FIND(comparison->lines, line_key(stack));
        all += habit->count;
        if (!line || stack->phase_frame || stack->routines & routines_that(ROLE_STARTS_UP))
            continue;
        TABLE_ENSURE(comparison->stacks, stack->id)->line = line;
        matching += habit->count;
        *busiest = habit->count > most ? habit->site : *busiest;
        most = MAX(most, habit->count);
    }
    comparison->eager_forward = matching;
    return rounded_ratio(100 * matching, all);
}

static void compare_sizes(const struct process *process, struct comparison *comparison, struct fallback *fallback)
{
    enum { MOST_SIZES = 256 };
    for (int of_eager = 0; of_eager < 2; of_eager++) {
        FOR_EACH(site, &process->symbols.sites) {
            const struct stack_use *use = TABLE_FIND(comparison->stacks, site->stack);
            if (!use || use->is_captured == of_eager)
                continue;
            struct captured_line *line = use->line;
            uint64_t *largest = of_eager ? &line->largest_eager : &line->largest_captured;
            *largest = MAX(*largest, site->size);
            size_t at = 0;
            while (at < line->sizes.count && line->sizes.items[at] != site->size)
                at++;
            line->has_other_size |= of_eager && at == line->sizes.count && at && at < MOST_SIZES;
            if (!of_eager && at == line->sizes.count && at < MOST_SIZES)
                PUSH(&line->sizes, site->size);
        }
    }
    for (const struct captured_line *line = comparison->lines; line; line = line->hh.next) {
        if (line->largest_captured && line->largest_eager > MAX(line->largest_captured, fallback->bytes))
            *fallback = (struct fallback){fallback->steps,     fallback->percent,      fallback->site,
                                          line->largest_eager, line->largest_captured, "larger"};
        else if (line->has_other_size && !fallback->cause)
            fallback->cause = "other-size";
    }
}

/* Where steps are passes, only launches mark them, so an eager one shows as a graph's worth of kernels between two. */
static uint64_t count_eager_steps(const struct process *process)
{
    const struct graph_usage *use = &process->step_log.use;
    if (steps_are_marked(&process->steps))
        return use->eager_steps;
    bool graphs_suffice = 100 * use->quiet_steps >= FALLBACK_PERCENT * use->graphed_steps;
    return graphs_suffice
               ? rounded_ratio(use->kernels_of_the_rest, rounded_ratio(use->graph_kernels, use->graphed_steps))
               : 0;
}

/* A server's prompts run eagerly by design. An evaluation runs the lines that a training graph holds. */
static void find(const struct search *search, struct process *process)
{
    struct fallback fallback = {.steps = count_eager_steps(process)};
    bool is_marked = steps_are_marked(&process->steps);
    fallback.percent = rounded_ratio(100 * fallback.steps, fallback.steps + process->step_log.use.graphed_steps);
    if (fallback.steps < STEPS_TO_JUDGE_SPEED ||
        fallback.percent < FALLBACK_PERCENT * (1u + steps_are_engines(&process->steps)))
        return;
    struct comparison comparison = {0};
    list_captured_lines(process, &comparison);
    uint64_t matching = match_eager_lines(process, &comparison, &fallback.site);
    compare_sizes(process, &comparison, &fallback);
    bool evaluates = comparison.has_training && comparison.eager_backward < comparison.eager_forward / 2;
    bool is_most = 2 * matching > 100 || (matching && comparison.has_training);
    if (is_marked ? matching : is_most && fallback.cause && !evaluates)
        report(search, process,
               (struct sighting){.weight = {fallback.percent},
                                 .cause = fallback.cause ?: "unknown",
                                 .evidence = KEEP_COPY(fallback)});
    for (struct captured_line *line = comparison.lines; line; line = line->hh.next)
        RELEASE(&line->sizes);
    HASH_CLEAR(hh, comparison.lines);
    HASH_CLEAR(hh, comparison.stacks);
}

static void explain(const struct search *search, struct finding *finding)
{
    (void)search;
    const struct fallback *fallback = finding->evidence;
    const struct captured_size *largest = NULL;
    SET_FIGURE(finding, EAGER_STEPS, fallback->steps);
    SET_FIGURE(finding, SHARE, fallback->percent);
    SET_FIGURE(finding, IS_ESTIMATE, !steps_are_marked(&finding->speaker->steps));
    SET_FIGURE(finding, BYTES, fallback->bytes);
    SET_FIGURE(finding, CAPTURED_BYTES, fallback->captured_bytes);
    add_site(finding, EAGER_LINE, finding->speaker, fallback->site);
    for (const struct captured_size *size = finding->speaker->history.sizes; size; size = size->hh.next)
        largest = !largest || size->value > largest->value ? size : largest;
    if (largest && has_cause(finding, "larger")) {
        struct subject *size = add_subject(finding, LARGEST, largest->name);
        SET_FIGURE(size, SIZE, largest->value);
    }
    if (!has_cause(finding, "unknown"))
        advise(finding, ADVICE_capture_those_sizes);
}

static void word(const struct finding *finding, struct wording *wording)
{
    const struct subject *largest = subject_of(finding, LARGEST);
    wording->headline = format("%s of the steps run without their graph", SPELLED(finding, SHARE));
    say(wording, "in", "%s: %s%s, at", who(finding), FIGURE(finding, IS_ESTIMATE) ? "by their kernels, about " : "",
        COUNTED(finding, EAGER_STEPS, "step"));
    say_site(wording, subject_of(finding, EAGER_LINE));
    if (has_cause(finding, "larger"))
        say(wording, "cause", "they are larger than any that was captured%s: a tensor of up to %s, against %s",
            has_subject(finding, LARGEST) ? format(" (%s=%s)", largest->name, SPELLED(largest, SIZE)) : "",
            SPELLED(finding, BYTES), SPELLED(finding, CAPTURED_BYTES));
    else
        say(wording, "cause",
            has_cause(finding, "other-size") ? "their tensors have sizes that no capture had"
                                             : "not found: no size sets them apart");
}

const struct rule_code eager_fallback_rule = {.find_in_process = find, .explain = explain, .word = word};
