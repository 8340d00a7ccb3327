#include "text_diff.h"

#include "analysis/loops.h"
#include "columns.h"
#include "support/saturate.h"
#include "support/words.h"
#include "terminal.h"

#include <stdio.h>

enum { MOST_CHANGES = 8, MOST_ENTRIES_OF_A_TOPIC = 2, WIDEST_SUBJECT = 100 };

static const char *side_label(enum side side)
{
    return styled(STYLE_BOLD, side == SIDE_A ? "A:" : "B:");
}

static const char *fit(const char *subject)
{
    return strlen(subject) > WIDEST_SUBJECT ? format("%s...", printable(subject, WIDEST_SUBJECT - 3)) : subject;
}

static void print_changes(const struct difference *difference, const char *unit, bool everything)
{
    bool per_step = difference->topic >= TOPIC_COLLECTIVES && difference->topic <= TOPIC_MEMORY;
    size_t count = difference->changes.count;
    size_t shown = everything || topic_is_setup(difference->topic) || count <= MOST_CHANGES + 1 ? count : MOST_CHANGES;
    struct columns table = {.alignment = "rrl"};
    ADD_ROW(&table, "A", "B", per_step ? unit : "");
    for (const struct contrast *change = difference->changes.items; change < difference->changes.items + shown;
         change++)
        ADD_ROW(&table, change->values[SIDE_A] ?: "-", change->values[SIDE_B] ?: "-",
                everything && difference->topic == TOPIC_KERNELS    ? change->detail
                : everything || difference->topic == TOPIC_FINDINGS ? change->subject
                                                                    : fit(change->subject));
    if (shown < count)
        ADD_ROW(&table, format("... %s more; --all lists them", as_number(count - shown)));
    columns_print(&table);
}

/* `pairs` is the number of ranks that were compared. */
static void print_differences(const difference_list *differences, size_t pairs, const char *unit, bool everything)
{
    size_t of_topic = 0;
    FOR_EACH(difference, differences) {
        of_topic = difference != differences->items && difference[-1].topic == difference->topic ? of_topic + 1 : 0;
        const char *topic = styled(STYLE_YELLOW, format("%s:", topic_name(difference->topic)));
        if (of_topic == MOST_ENTRIES_OF_A_TOPIC && !everything)
            printf("%s further ranks differ in other ways; --all lists them\n\n", topic);
        if (of_topic >= MOST_ENTRIES_OF_A_TOPIC && !everything)
            continue;
        bool of_some = difference->processes.count && difference->processes.count < pairs;
        printf("%s%s%s\n", topic, difference->headline ? format(" %s", styled(STYLE_BOLD, difference->headline)) : "",
               of_some ? format(" (%s)", name_processes(&difference->processes)) : "");
        if (difference->changes.count)
            print_changes(difference, unit, everything);
        putchar('\n');
    }
}

static const char *ending_of(const struct job *job)
{
    FOR_EACH(process, &job->processes) {
        const struct trace *trace = &(*process)->trace;
        if (process_died(*process) || trace->running)
            return format(", %s", trace->header.ending == ENDING_EXIT ? format("exit %u", trace->header.exit_status)
                                                                      : trace_ending(trace));
    }
    return "";
}

static void print_run(const struct compared_run *run, enum side side)
{
    const struct job *job = run->job;
    const char *host = process_property(run->process, "host"), *command = process_property(run->process, "command");
    printf("%s %s%s (%s%s, %s%s%s)\n", side_label(side), printable(run->path, strlen(run->path)),
           job->runs > 1 ? format(", run %zu of %zu", job->run, job->runs) : "", name_processes(&job->processes),
           host ? format(" on %s", host) : "", counted(run->process->steps.step, "step"),
           run->window.last ? format(" of %s", as_duration(saturated(run->step_time.usual))) : "", ending_of(job));
    if (command)
        printf("   %s\n", styled(STYLE_DIM, command));
}

static void print_step_time(const struct run_comparison *comparison)
{
    double a = comparison->runs[SIDE_A].step_time.usual, b = comparison->runs[SIDE_B].step_time.usual;
    printf("%s %s\n", styled(STYLE_YELLOW, "step time:"),
           styled(STYLE_BOLD, format("%s in A, %s in B: %s takes %.1f times as long", as_duration(saturated(a)),
                                     as_duration(saturated(b)), a > b ? "A" : "B", MAX(a, b) / MAX(MIN(a, b), 1))));
    struct columns table = {.alignment = "lrr"};
    ADD_ROW(&table, "the host is", "A", "B");
    for (enum spent how = 0; how < SPENT_COUNT; how++) {
        uint64_t in_a = comparison->runs[SIDE_A].step_parts[how], in_b = comparison->runs[SIDE_B].step_parts[how];
        if (100.0 * MAX(in_a, in_b) >= MAX(a, b))
            ADD_ROW(&table, ways_of_spending[how].words, as_duration(in_a), as_duration(in_b));
    }
    columns_print(&table);
    putchar('\n');
}

static const char *list_topics(const difference_list *differences)
{
    const char *text = NULL;
    FOR_EACH(difference, differences) {
        if (!text || difference[-1].topic != difference->topic)
            text = text ? format("%s, %s", text, topic_name(difference->topic)) : topic_name(difference->topic);
    }
    return text;
}

static void print_verdict(const struct run_comparison *comparison)
{
    const char *name = styled(comparison->verdict == ALL_SAME ? STYLE_GREEN : STYLE_YELLOW,
                              format("%s:", sameness_name(comparison->verdict)));
    if (comparison->verdict == WORK_DIFFERS) {
        printf("%s %s\n", name, list_topics(&comparison->differences));
    } else if (comparison->verdict == SETUP_DIFFERS) {
        printf("%s %s; no difference was found in the work that the GPU is given\n", name,
               list_topics(&comparison->differences));
    } else if (comparison->verdict == SAMENESS_UNKNOWN) {
        printf("%s no difference was found, but not all could be compared\n", name);
    } else {
        printf("%s the GPU side is the same: versions, settings, kernels, graphs, collectives and memory\n", name);
        puts("  If the results differ, look at your data, its order, the seeds and the hyperparameters.");
        if (comparison->step_time_differs)
            puts("  For the step time, look at the data loader, the host, the network, and what else ran there.");
    }
    FOR_EACH(reason, &comparison->why_inconclusive) {
        printf("  %s\n", *reason);
    }
    puts("  " NUMERICS_NOTICE ".");
}

void print_run_comparison(const struct run_comparison *comparison, bool everything)
{
    FOR_EACH_SIDE(side)
    {
        print_run(&comparison->runs[side], side);
    }
    putchar('\n');
    print_differences(&comparison->differences, comparison->pairs,
                      comparison->runs[SIDE_A].window.last ? "in a steady step" : "in the whole run", everything);
    if (comparison->step_time_differs)
        print_step_time(comparison);
    FOR_EACH(notice, &comparison->notices) {
        printf("%s %s\n", styled(STYLE_CYAN, "notice:"), *notice);
    }
    print_verdict(comparison);
}

void print_recording_comparison(const struct compared_recording pair[SIDES], const difference_list *differences,
                                bool everything)
{
    FOR_EACH_SIDE(side)
    {
        const struct recording *recording = pair[side].recording;
        printf("%s recording %lu of %s, at %s (step %s, group %s, %s, %s)\n", side_label(side), recording->id,
               process_name(pair[side].process), place_name(place_of_recording(pair[side].process, recording)),
               as_number(recording->step), as_number(recording->group->number),
               counted(recording->body->nodes.count, "node"), counted(recording->launches, "replay"));
    }
    putchar('\n');
    print_differences(differences, 1, "", everything);
    if (differences->count)
        printf("%s %s\n", styled(STYLE_YELLOW, "differs:"), list_topics(differences));
    else
        printf("%s the same nodes, launch shapes%s\n", styled(STYLE_GREEN, "same:"),
               pair[SIDE_A].process == pair[SIDE_B].process ? ", arguments and inputs" : " and arguments");
    puts("  Addresses in a graph's own pool, and numbers inside structs, are not compared.");
}
