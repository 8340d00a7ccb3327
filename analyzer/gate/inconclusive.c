#include "inconclusive.h"

#include "analysis/exit_order.h"
#include "analysis/gpu_time_text.h"
#include "analysis/leaks.h"
#include "analysis/loops.h"
#include "analysis/size_cap_text.h"
#include "analysis/unfollowed.h"
#include "evidence/deaths.h"
#include "model/job/family.h"
#include "support/words.h"
#include "trace_stop.h"

/* Says something of a process, or returns NULL. */
typedef const char *remark(const struct process *process, const struct policy *policy);

static bool is_unfinished(const struct process *process)
{
    bool runs = process->trace.running && process->trace.header.ending != ENDING_EXIT;
    return !process_failed_itself(process) && !has_failed_parent(process) &&
           (runs || process_died(process) || describe_failed_parent(process));
}

static const char *on_ending(const struct process *process, const struct policy *policy)
{
    if (policy->allow_unfinished && is_unfinished(process))
        return NULL;
    const struct trace_header *header = &process->trace.header;
    if (process->trace.running && header->ending != ENDING_EXIT)
        return "the job is still running";
    if (!process_died(process) || (has_failed_parent(process) && !process_failed_itself(process)))
        return describe_failed_parent(process) ? format("the job died: %s", describe_failed_parent(process)) : NULL;
    if (process->interrupted_at)
        return "the job died: it was interrupted, as by Ctrl-C";
    return header->ending == ENDING_EXIT ? format("the job died: it exited with status %u", header->exit_status)
                                         : "the job died: it never exited, so a signal killed it or exec replaced it";
}

/* Ctrl-C is told of as the ending. pytest, and a prompt, leave an exception behind that did not end them. */
static const char *on_exception(const struct process *process, const struct policy *policy)
{
    (void)policy;
    const struct names *names = &process->names;
    if (!names->exception.type || !process_died(process) || process->interrupted_at ||
        frame_of(&process->symbols, names->exception.stack)->phase == PHASE_TEST)
        return NULL;
    struct place place = place_of_stack(process, names->exception.stack, 0);
    const char *source = source_line(process, place);
    return format("%s%s%s, at %s%s%s", names->exception.type, *names->exception.message ? ": " : "",
                  names->exception.message, place_name(place), source ? "  " : "", source ?: "");
}

static const char *on_shutdown(const struct process *process, const struct policy *policy)
{
    (void)policy;
    return process_was_cut_short(process) ? "it was killed or aborted in an orderly shutdown, which is no fault" : NULL;
}

static const char *on_evidence(const struct process *process, const struct policy *policy)
{
    (void)policy;
    if (process->trace.damage)
        return format("%s: %s", process->trace.name, process->trace.damage);
    if (process->trace.header.stop_errno)
        return format("recording stopped early: %s", trace_stop_reason((int)process->trace.header.stop_errno));
    return process->loss;
}

static const char *on_settling(const struct process *process, const struct policy *policy)
{
    (void)policy;
    if (!process->launches || on_exception(process, policy))
        return NULL;
    const struct group *unclear = NULL;
    FOR_EACH(group, &process->history.groups) {
        enum trend trend = trend_of(process, *group);
        if (trend == TREND_ONGOING)
            return NULL; /* there is a finding to say so */
        unclear = trend == TREND_UNCLEAR && !unclear ? *group : unclear;
    }
    if (!process->history.recordings.count || (!unclear && !ended_too_soon(process)))
        return NULL;
    const struct recording *last = unclear ? LAST(&unclear->recordings) : LAST(&process->history.recordings);
    return format(
        "the run ended before recording could settle: %s recorded in step %s of %s. Run it for longer: %s should do",
        place_name(place_of_recording(process, last)), as_number(last->step),
        as_number(MAX(process->steps.step, last->step)), counted(steps_needed(process, last), "step"));
}

static const char *on_budget(const struct process *process, const struct policy *policy)
{
    if (policy->no_recordings_after == NO_LIMIT || !process->launches ||
        process->steps.step > policy->no_recordings_after)
        return NULL;
    return format("the run has only %s, so --no-recordings-after %s checked nothing",
                  counted(process->steps.step, "step"), as_number(policy->no_recordings_after));
}

static const char *on_growth_budget(const struct process *process, const struct policy *policy)
{
    if (policy->max_growth == NO_LIMIT || process->steps.step >= STEPS_TO_JUDGE_GROWTH)
        return NULL;
    return format("--max-growth needs %d steps, and %s were seen", STEPS_TO_JUDGE_GROWTH,
                  as_number(process->steps.step));
}

static const char *on_blind_spots(const struct process *process, const struct policy *policy)
{
    (void)policy;
    if (process->lacks_python_stacks)
        return format("this build of Python is unknown to the shim, so stacks are native ones%s",
                      process->has_tensors ? ", and a graph's tensors are stale only once their segment is gone" : "");
    uint64_t unchecked = 0;
    FOR_EACH(body, &process->bodies.by_id) {
        unchecked += *body ? (*body)->unchecked_kernels : 0;
    }
    if (unchecked)
        return format("the driver gave no arguments for %s in graphs, so the checks for moved inputs and stale "
                      "addresses did not run on them",
                      counted(unchecked, "kernel"));
    if (process_property(process, "python") && process->history.recordings.count && !process->tensor_events)
        return "no PyTorch tensors were seen, so buffers are the driver's allocations";
    return NULL;
}

static const char *on_stuck_launches(const struct process *process, const struct policy *policy)
{
    (void)policy;
    return describe_stuck_launch(process);
}

static const char *on_gpu_time(const struct process *process, const struct policy *policy)
{
    (void)policy;
    return describe_missing_gpu_time(process);
}

static const char *on_size_cap(const struct process *process, const struct policy *policy)
{
    (void)policy;
    return describe_size_cap(process);
}

static const char *on_size_cap_losses(const struct process *process, const struct policy *policy)
{
    (void)policy;
    return describe_size_cap_losses(process);
}

static const char *on_unfollowed_calls(const struct process *process, const struct policy *policy)
{
    (void)policy;
    return describe_unfollowed_calls(process);
}

static const char *on_foreign_collectives(const struct process *process, const struct policy *policy)
{
    (void)policy;
    return describe_foreign_collectives(process);
}

static const char *on_full_tables(const struct process *process, const struct policy *policy)
{
    (void)policy;
    return describe_full_tables(process);
}

static const char *on_nccl(const struct process *process, const struct policy *policy)
{
    (void)policy;
    if (process->nccl.calls_were_missed)
        return "NCCL's kernels ran, but none of its calls was seen: it is probably linked statically, so hangs and "
               "mismatches cannot be checked";
    if (process->nccl.blind_since && process->nccl.identities.count)
        return format("its later NCCL calls cannot be compared, because %s", process->nccl.blind_since);
    return NULL;
}

static const char *on_nccl_error(const struct process *process, const struct policy *policy)
{
    (void)policy;
    uint64_t error = nccl_error_of(process);
    if (!error && process_died(process) && starts_with(process->failed_call ?: "", "nccl"))
        return format("%s failed with error %lu; NCCL_DEBUG=WARN tells why", process->failed_call,
                      process->failed_result);
    return !error ? NULL
                  : format("NCCL reported error %lu%s", error,
                           error == NCCL_REMOTE_ERROR ? ": a peer had gone, or the network failed" : "");
}

/* These need the trace, so a summary holds what they said. */
static const struct {
    const char *name;
    remark *say;
} kept_remarks[] = {{"stuck_launches", on_stuck_launches},
                    {"settling", on_settling},
                    {"blind_spots", on_blind_spots},
                    {"gpu_time", on_gpu_time},
                    {"exception", on_exception},
                    {"foreign_collectives", on_foreign_collectives},
                    {"thinning", on_size_cap},
                    {"thinning_losses", on_size_cap_losses}};

void keep_remarks(struct process *process)
{
    for (size_t i = 0; i < COUNT_OF(kept_remarks); i++) {
        const char *text = kept_remarks[i].say(process, NULL);
        if (text)
            PUSH(&process->remarks, (struct property){kept_remarks[i].name, text});
    }
}

static const char *say_of(const struct process *process, const struct policy *policy, remark *remark_on)
{
    for (size_t i = 0; process->is_summary && i < COUNT_OF(kept_remarks); i++) {
        if (kept_remarks[i].say != remark_on)
            continue;
        FOR_EACH(kept, &process->remarks) {
            if (!strcmp(kept->key, kept_remarks[i].name))
                return kept->value;
        }
        return NULL;
    }
    return remark_on(process, policy);
}

/* Processes of which the same is said share one line. */
static void collect(string_list *lines, const struct job *job, const struct policy *policy, remark *remark_on)
{
    enum { MOST_LINES = 3 };
    struct {
        const char *text;
        process_list processes;
    } said[MOST_LINES] = {0};
    uint64_t unsaid = 0;
    FOR_EACH(process, &job->processes) {
        const char *text = say_of(*process, policy, remark_on);
        size_t at = 0;
        while (text && at < MOST_LINES && said[at].text && strcmp(said[at].text, text) != 0)
            at++;
        unsaid += at == MOST_LINES;
        if (text && at < MOST_LINES) {
            said[at].text = text;
            PUSH(&said[at].processes, *process);
        }
    }
    for (size_t at = 0; at < MOST_LINES && said[at].text; at++) {
        PUSH(lines, format("%s: %s", name_processes(&said[at].processes), said[at].text));
        RELEASE(&said[at].processes);
    }
    if (unsaid)
        PUSH(lines, format("... and the like for %s more", counted(unsaid, "process")));
}

static const char *on_missing_graphs(const struct job *job, const struct policy *policy, const struct outcome *outcome)
{
    uint64_t launches = 0, eager = 0;
    bool used_device = false;
    FOR_EACH(process, &job->processes) {
        launches += (*process)->launches;
        eager += (*process)->kernels.eager;
        used_device |= (*process)->used_device;
    }
    const struct process *first = job->processes.items[0];
    if (!used_device && first->failed_call)
        return format("no work on a GPU was seen: %s failed with error %lu", first->failed_call, first->failed_result);
    if (outcome->exceptions.count)
        return NULL;
    if (!used_device)
        return "no work on a GPU was seen";
    if (launches || policy->allow_no_graphs)
        return NULL;
    bool were_wanted = has_finding(&outcome->findings, RULE_graph_skipped);
    return format("no graph launch was seen; %s ran outside graphs%s", counted(eager, "kernel"),
                  were_wanted ? ", for the reason above" : ". If that is as meant, pass --allow-no-graphs");
}

const char *notice_of_runs(const struct job *job)
{
    if (job->runs < 2)
        return NULL;
    if (job->attempts_left_out)
        return format(
            "torchrun restarted its workers, and %s that failed %s not judged. graphwatch check --run N reads one",
            counted(job->attempts_left_out, "attempt"), job->attempts_left_out > 1 ? "were" : "was");
    if (!job->run)
        return format("the traces hold %zu runs, which were read together", job->runs);
    return format("the traces hold %zu runs, and only run %zu was read (%s). Choose with --run N or --run all",
                  job->runs, job->run, job->run_summaries.items[job->run - 1]);
}

static const char *on_missing_ranks(const struct job *job)
{
    return job->missing_ranks.count ? format("there is no trace of %s", as_ranges("rank", &job->missing_ranks, 6))
                                    : NULL;
}

static void add_notices_on_ranks(string_list *notices, const struct job *job)
{
    if (job->restarted_ranks.count)
        PUSH(notices,
             format("%s %s restarted while the rest of the job ran on", as_ranges("rank", &job->restarted_ranks, 6),
                    job->restarted_ranks.count > 1 ? "were" : "was"));
    if (notice_of_runs(job))
        PUSH(notices, notice_of_runs(job));
    collect(notices, job, NULL, on_nccl);
    collect(notices, job, NULL, on_nccl_error);
    collect(notices, job, NULL, on_foreign_collectives);
    collect(notices, job, NULL, on_unfollowed_calls);
}

string_list notices_on_ranks(const struct job *job)
{
    string_list notices = {0};
    const char *lines[] = {describe_deaths(job, &(finding_list){0}), on_missing_ranks(job)};
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        if (lines[i])
            PUSH(&notices, lines[i]);
    add_notices_on_ranks(&notices, job);
    return notices;
}

void list_reasons_and_notices(const struct job *job, const struct policy *policy, struct outcome *outcome)
{
    bool any_failed = false, any_unfinished = false;
    FOR_EACH(process, &job->processes) {
        any_failed |= process_failed_itself(*process) || has_failed_parent(*process);
        any_unfinished |= is_unfinished(*process);
    }
    collect(&outcome->exceptions, job, policy, on_exception);
    const char *deaths = describe_deaths(job, &outcome->findings);
    if (deaths && (any_failed || !policy->allow_unfinished))
        PUSH(&outcome->why_inconclusive, deaths);
    remark *const why_inconclusive[] = {on_evidence, on_ending, on_stuck_launches,
                                        on_settling, on_budget, on_growth_budget};
    for (size_t i = 0; i < COUNT_OF(why_inconclusive); i++)
        collect(&outcome->why_inconclusive, job, policy, why_inconclusive[i]);
    if (any_unfinished && !any_failed && !policy->allow_unfinished && outcome->status != STATUS_FAIL)
        PUSH(&outcome->why_inconclusive, "to judge the job on what it has done, pass --allow-unfinished");
    const char *no_graphs = on_missing_graphs(job, policy, outcome);
    if (no_graphs && outcome->status != STATUS_FAIL)
        PUSH(&outcome->why_inconclusive, no_graphs);
    string_list *lines = job->ranks_were_chosen ? &outcome->notices : &outcome->why_inconclusive;
    if (on_missing_ranks(job))
        PUSH(lines, on_missing_ranks(job));
    add_notices_on_ranks(&outcome->notices, job);
    collect(&outcome->notices, job, policy, on_shutdown);
    collect(&outcome->notices, job, policy, on_size_cap);
    collect(&outcome->notices, job, policy, on_size_cap_losses);
    collect(&outcome->notices, job, policy, on_full_tables);
    collect(&outcome->notices, job, policy, on_blind_spots);
    collect(&outcome->notices, job, policy, on_gpu_time);
}
