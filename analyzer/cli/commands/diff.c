#include "choose.h"

#include "output/json/json.h"
#include "output/text/text_diff.h"
#include "support/words.h"

#include <ctype.h>
#include <errno.h>

static bool parse_number(const char **text, uint64_t *number)
{
    char *end;
    errno = 0;
    *number = strtoull(*text, &end, 10);
    bool valid = isdigit((unsigned char)**text) && !errno && *number && *number <= INT64_MAX;
    *text = end;
    return valid;
}

static void parse_pair(const char *option, const char *text, uint64_t numbers[SIDES])
{
    const char *at = text;
    if (!parse_number(&at, &numbers[SIDE_A]) || *at++ != ',' || !parse_number(&at, &numbers[SIDE_B]) || *at)
        fatal("--%s takes two numbers from 1 up, such as 2,3, not '%s'", option, printable(text, strlen(text)));
}

static const struct job *load(const char *path, long run)
{
    return job_load(&(string_list){.items = &path, .count = 1}, run);
}

/* One operand holds both sides: two recordings of one run, or else its last two runs. */
static void load_runs(const struct options *options, struct compared_run runs[SIDES])
{
    const string_list *paths = &options->operands;
    if (paths->count > SIDES)
        fatal("diff takes two traces or folders, not %zu; give the folder of a run that has several ranks",
              paths->count);
    uint64_t numbers[SIDES] = {RUN_LATEST, RUN_LATEST};
    if (options->runs)
        parse_pair("runs", options->runs, numbers);
    const struct job *b = load(LAST(paths), (long)numbers[SIDE_B]);
    if (paths->count == 1 && !options->runs && !options->recordings) {
        if (b->runs < SIDES)
            fatal("%s holds one run; diff needs a second, or --recordings N,M",
                  printable(LAST(paths), strlen(LAST(paths))));
        numbers[SIDE_A] = b->runs - 1;
    }
    bool is_one_run = paths->count == 1 && numbers[SIDE_A] == numbers[SIDE_B];
    runs[SIDE_A] = (struct compared_run){.path = paths->items[0],
                                         .job = is_one_run ? b : load(paths->items[0], (long)numbers[SIDE_A])};
    runs[SIDE_B] = (struct compared_run){.path = LAST(paths), .job = b};
}

static bool diff_recordings(const struct options *options)
{
    uint64_t ids[SIDES];
    parse_pair("recordings", options->recordings, ids);
    struct compared_run runs[SIDES];
    load_runs(options, runs);
    struct compared_recording pair[SIDES];
    FOR_EACH_SIDE(side)
    {
        process_list chosen = choose_processes(runs[side].job, options, false, recordings_of);
        const struct process *process = chosen.items[0];
        RELEASE(&chosen);
        pair[side] = (struct compared_recording){process, history_find(&process->history, ids[side])};
        if (!pair[side].recording)
            fatal("there is no recording %lu: %s made %s, which graphwatch graphs lists", ids[side],
                  process_name(process), as_number(process->history.recordings.count));
    }
    difference_list differences = compare_recordings(pair);
    if (options->json)
        print_recording_comparison_json(pair, &differences);
    else
        print_recording_comparison(pair, &differences, options->all);
    bool differ = differences.count;
    release_differences(&differences);
    return differ;
}

static enum exit_status diff_runs(const struct options *options)
{
    struct compared_run runs[SIDES];
    load_runs(options, runs);
    struct run_comparison comparison = compare_runs(runs, &options->policy, options->rank);
    if (options->json)
        print_run_comparison_json(&comparison);
    else
        print_run_comparison(&comparison, options->all);
    enum sameness verdict = comparison.verdict;
    release_comparison(&comparison);
    return verdict == ALL_SAME ? STATUS_PASS : verdict == SAMENESS_UNKNOWN ? STATUS_INCONCLUSIVE : STATUS_FAIL;
}

int command_diff(const struct options *options)
{
    enum exit_status status = !options->recordings       ? diff_runs(options)
                              : diff_recordings(options) ? STATUS_FAIL
                                                         : STATUS_PASS;
    return options->exit_code ? (int)status : STATUS_PASS;
}
