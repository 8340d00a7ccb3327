#include "findings/rule.h"

JSON_FIGURE(RECOMPILATIONS, "recompilations", COUNT);
JSON_FIGURE(COST, "compile_microseconds", MICROSECONDS);
TEXT_FIGURE(LAST_STEP, "last_step", COUNT);
TEXT_FIGURE(STEPS, "run_steps", COUNT);
SUBJECT(FUNCTION, "compiled-function", "cause"); /* its name is the guard that failed last */

struct recompiled {
    uint64_t key, count, after_warm_up, microseconds, last_step;
    const struct compilation *latest;
    bool hit_limit;
    UT_hash_handle hh;
};

/* An evaluation and a short last batch each bring one, early or late. */
static bool is_notable(const struct process *process, const struct recompiled *function)
{
    uint64_t steps = process->steps.step;
    if (function->hit_limit)
        return steps >= function->last_step + STEPS_TO_JUDGE_SPEED;
    return function->after_warm_up >= STEADY_RECOMPILATIONS && 2 * function->last_step > steps;
}

static void find(const struct search *search, struct process *process)
{
    struct recompiled *functions = NULL;
    FOR_EACH(compilation, &process->step_log.compilations) {
        bool hit_limit =
            strstr(compilation->failure, "limit exceeded") || strstr(compilation->failure, "_limit reached");
        if (!*compilation->guard && !hit_limit)
            continue;
        struct recompiled *function = TABLE_ENSURE(functions, place_key(compilation->function));
        if (function->hit_limit)
            continue;
        function->last_step = step_log_step_at(&process->step_log, compilation->began);
        function->count += !hit_limit;
        function->after_warm_up += function->last_step > STEPS_TO_JUDGE_SPEED;
        function->microseconds += compilation->microseconds;
        function->latest = *compilation->guard || !function->latest ? compilation : function->latest;
        function->hit_limit = hit_limit;
    }
    bool is_suite = process->symbols.routines & routines_that(ROLE_RUNS_TEST);
    for (const struct recompiled *function = functions; function; function = function->hh.next)
        if (is_notable(process, function) && (function->hit_limit || !is_suite))
            report(search, process,
                   (struct sighting){.weight = {function->hit_limit, function->microseconds},
                                     .cause = function->hit_limit ? "limit" : "ongoing",
                                     .evidence = function});
    HASH_CLEAR(hh, functions);
}

static void explain(const struct search *search, struct finding *finding)
{
    (void)search;
    const struct recompiled *recompiled = finding->evidence;
    const char *guard = recompiled->latest->guard;
    struct subject *function = add_subject(finding, FUNCTION, guard);
    function->place = recompiled->latest->function;
    function->source = source_line(finding->speaker, function->place) ?: "";
    SET_FIGURE(finding, RECOMPILATIONS, recompiled->count);
    SET_FIGURE(finding, COST, recompiled->microseconds);
    SET_FIGURE(finding, LAST_STEP, recompiled->last_step);
    SET_FIGURE(finding, STEPS, finding->speaker->steps.step);
    advise(finding, strstr(guard, "size mismatch") || strstr(guard, "stride mismatch") || strstr(guard, ".size()")
                        ? ADVICE_fewer_shapes
                        : ADVICE_steady_guard);
}

static void word(const struct finding *finding, struct wording *wording)
{
    const struct subject *function = subject_of(finding, FUNCTION);
    bool hit_limit = has_cause(finding, "limit");
    wording->headline = hit_limit ? "Dynamo has given up compiling a function, which now runs eagerly, with no graph"
                                  : "a function is compiled again and again, long after start-up";
    say(wording, "in", "%s: %s, at", who(finding), function->place.function);
    say_site(wording, function);
    say(wording, "cost", "compiled again %s, for %s; the last time in step %s of %s",
        COUNTED(finding, RECOMPILATIONS, "time"), SPELLED(finding, COST), SPELLED(finding, LAST_STEP),
        SPELLED(finding, STEPS));
    if (*function->name)
        say(wording, "guard", "%s", function->name);
    say(wording, "limit",
        hit_limit ? "it has reached torch._dynamo.config.recompile_limit, so inputs that are new to it run uncompiled"
                  : "at torch._dynamo.config.recompile_limit Dynamo will give up, and run new inputs uncompiled");
}

const struct rule_code recompile_rule = {.find_in_process = find, .explain = explain, .word = word};
