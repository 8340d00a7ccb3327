#include "summary.h"

#include "codec.h"
#include "load/load_job.h"
#include "read/json_file.h"
#include "version.h"

#define FORMAT_NAME "graphwatch summary"

static void code_call(struct codec codec, struct call *call)
{
    code_text(codec, "name", &call->name);
    CODE_NUMBER(codec, "type", call->type);
    CODE_NUMBER(codec, "operation", call->operation);
    CODE_NUMBER(codec, "root", call->root);
    code_site(codec, "site", &call->site);
    CODE_NUMBER(codec, "captured", call->captured);
    CODE_NUMBER(codec, "signature", call->signature);
    CODE_NUMBER(codec, "times", call->times);
    CODE_NUMBER(codec, "bytes", call->bytes);
}

static void code_issue(struct codec codec, struct issue *issue)
{
    CODE_NUMBER(codec, "call", issue->call);
    CODE_NUMBER(codec, "count", issue->count);
}

static void code_call_list(struct codec codec, struct call_list *call_list)
{
    CODE_LIST(codec, "issues", call_list->issues, code_issue);
    CODE_NUMBER(codec, "signature", call_list->signature);
}

static void code_lane(struct codec codec, struct nccl_lane **slot)
{
    struct nccl_lane *lane = *slot = *slot ?: keep(sizeof *lane);
    struct sequence *sequence = &lane->sequence;
    CODE_NUMBER(codec, "kind", lane->kind);
    CODE_NUMBER(codec, "peer", lane->peer);
    CODE_LIST(codec, "calls", sequence->calls, code_call);
    CODE_LIST(codec, "phrases", sequence->call_lists, code_call_list);
    code_bytes(codec, "code", &sequence->code.items, &sequence->code.count);
    CODE_NUMBER(codec, "length", sequence->length);
    CODE_NUMBER(codec, "hash", sequence->hash);
    CODE_NUMBER(codec, "is_plain", sequence->is_plain);
}

static void code_member(struct codec codec, struct member **slot)
{
    struct member *member = *slot = *slot ?: keep(sizeof *member);
    member->process = codec.process;
    CODE_NUMBER(codec, "identity", member->identity);
    CODE_NUMBER(codec, "rank", member->rank);
    CODE_NUMBER(codec, "size", member->size);
    code_site(codec, "created", &member->created);
    CODE_NUMBER(codec, "ready_time", member->ready_time);
    CODE_LIST(codec, "lanes", member->lanes, code_lane);
    CODE_NUMBER(codec, "buffers", member->buffers);
    CODE_NUMBER(codec, "windows", member->windows);
    CODE_NUMBER(codec, "registered_bytes", member->registered_bytes);
    CODE_NUMBER(codec, "deregistrations", member->deregistrations);
    CODE_NUMBER(codec, "error", member->error);
    code_text_or_null(codec, "closed_by", &member->closed_by);
    CODE_NUMBER(codec, "aborted_time", member->aborted_time);
    CODE_NUMBER(codec, "was_drained", member->was_drained);
    CODE_NUMBER(codec, "holders", member->holders);
    if (member->holders)
        code_call(code_object(codec, "held_call"), &member->held_call);
}

static void code_alias(struct codec codec, struct alias *alias)
{
    CODE_NUMBER(codec, "identity", alias->identity);
    CODE_NUMBER(codec, "same_as", alias->same_as);
}

static void code_wait(struct codec codec, struct wait *wait)
{
    code_text(codec, "call", &wait->call);
    CODE_NUMBER(codec, "member", wait->member);
    code_site(codec, "site", &wait->site);
    CODE_NUMBER(codec, "since", wait->since);
    CODE_NUMBER(codec, "follows_collective", wait->follows_collective);
}

static void code_turn(struct codec codec, struct turn *turn)
{
    CODE_NUMBER(codec, "member", turn->member);
    CODE_NUMBER(codec, "index", turn->index);
}

static void code_nccl(struct codec codec, struct nccl *nccl)
{
    code_numbers(codec, "identities", &nccl->identities);
    CODE_LIST(codec, "members", nccl->members, code_member);
    CODE_LIST(codec, "aliases", nccl->aliases, code_alias);
    CODE_LIST(codec, "waits", nccl->waits, code_wait);
    CODE_LIST(codec, "latest_turns", nccl->latest_turns, code_turn);
    code_text_or_null(codec, "blind_since", &nccl->blind_since);
    CODE_NUMBER(codec, "is_hidden", nccl->calls_were_missed);
    CODE_NUMBER(codec, "was_thinned", nccl->was_capped);
    code_text_or_null(codec, "last_work.what", &nccl->last_work.what);
    code_site(codec, "last_work.site", &nccl->last_work.site);
    CODE_NUMBER(codec, "last_work.time", nccl->last_work.time);
    CODE_NUMBER(codec, "longest_pause", nccl->longest_pause);
    CODE_NUMBER(codec, "device_waits", nccl->device_waits);
    CODE_NUMBER(codec, "long_device_waits", nccl->long_device_waits);
}

static void code_trace(struct codec codec, struct trace *trace)
{
    code_text(codec, "name", &trace->name);
    CODE_NUMBER(codec, "running", trace->running);
    code_text_or_null(codec, "damage", &trace->damage);
    CODE_NUMBER(codec, "start_us", trace->header.start_us);
    CODE_NUMBER(codec, "end_us", trace->header.end_us);
    CODE_NUMBER(codec, "alive_us", trace->header.alive_us);
    CODE_NUMBER(codec, "pid", trace->header.pid);
    CODE_NUMBER(codec, "ending", trace->header.ending);
    CODE_NUMBER(codec, "exit_status", trace->header.exit_status);
    CODE_NUMBER(codec, "stop_errno", trace->header.stop_errno);
    trace->path = trace->path ?: "";
}

static void code_property(struct codec codec, struct property *property)
{
    code_text(codec, "key", &property->key);
    code_text(codec, "value", &property->value);
}

static void code_totals(struct codec codec, struct process *process)
{
    CODE_NUMBER(codec, "duration", process->duration);
    CODE_NUMBER(codec, "events", process->events);
    CODE_NUMBER(codec, "steps.step", process->steps.step);
    CODE_NUMBER(codec, "history.recordings.count", process->history.recordings.count);
    CODE_NUMBER(codec, "history.gpu.was_on", process->history.gpu.was_on);
    CODE_NUMBER(codec, "history.gpu.timed_launches", process->history.gpu.timed_launches);
    CODE_NUMBER(codec, "history.gpu.nanoseconds", process->history.gpu.nanoseconds);
    CODE_NUMBER(codec, "history.gpu.idle_nanoseconds", process->history.gpu.idle_nanoseconds);
    CODE_NUMBER(codec, "kernels.in_graphs", process->kernels.in_graphs);
    CODE_NUMBER(codec, "kernels.eager", process->kernels.eager);
    CODE_NUMBER(codec, "launches", process->launches);
    CODE_NUMBER(codec, "updates", process->updates);
    CODE_NUMBER(codec, "collectives", process->collectives);
    CODE_NUMBER(codec, "peak_allocated", process->peak_allocated);
    CODE_NUMBER(codec, "peak_reserved", process->peak_reserved);
    CODE_NUMBER(codec, "digest.steady_bytes", process->digest.steady_bytes);
    CODE_NUMBER(codec, "digest.autotuned", process->digest.autotuned);
    CODE_NUMBER(codec, "digest.kernels.all", process->digest.kernels.all);
    CODE_NUMBER(codec, "digest.kernels.uncheckable", process->digest.kernels.uncheckable);
    code_text_or_null(codec, "digest.steps_from", &process->digest.steps_from);
}

static void code_process(struct codec codec, struct process **slot)
{
    struct process *process = codec.process = *slot = *slot ?: keep(sizeof *process);
    process->is_summary = codec.reads;
    code_trace(code_object(codec, "trace"), &process->trace);
    CODE_LIST(codec, "properties", process->properties, code_property);
    CODE_LIST(codec, "remarks", process->remarks, code_property);
    CODE_NUMBER(codec, "rank", process->rank);
    CODE_NUMBER(codec, "world_size", process->world_size);
    CODE_NUMBER(codec, "used_device", process->used_device);
    code_text_or_null(codec, "loss", &process->loss);
    code_text_or_null(codec, "failed_call", &process->failed_call);
    CODE_NUMBER(codec, "failed_result", process->failed_result);
    code_totals(code_object(codec, "totals"), process);
    code_nccl(code_object(codec, "nccl"), &process->nccl);
}

/* ---- Findings */

static void code_line(struct codec codec, struct finding_line *line)
{
    code_text(codec, "label", &line->label);
    code_text(codec, "text", &line->text);
}

static void code_location(struct codec codec, struct location *location)
{
    code_text(codec, "role", &location->role);
    code_place(codec, "place", &location->place);
}

static void code_figure(struct codec codec, struct figure *figure)
{
    code_text(codec, "name", &figure->name);
    CODE_NUMBER(codec, "value", figure->value);
}

static void code_processes_of(struct codec codec, struct finding *finding, const process_list *all)
{
    number_list indexes = {0};
    for (size_t index = 0, at = 0; index < all->count && at < finding->processes.count; index++) {
        if (all->items[index] == finding->processes.items[at]) {
            PUSH(&indexes, index);
            at++;
        }
    }
    code_numbers(codec, "processes", &indexes);
    for (size_t i = 0; codec.reads && i < indexes.count; i++)
        if (indexes.items[i] < all->count)
            PUSH(&finding->processes, all->items[indexes.items[i]]);
    RELEASE(&indexes);
}

static void code_finding(struct codec codec, struct finding **slot, const struct summary *summary)
{
    struct finding *finding = *slot = *slot ?: keep(sizeof *finding);
    const char *rule = rules[finding->rule].name;
    code_text(codec, "rule", &rule);
    for (finding->rule = 0; strcmp(rules[finding->rule].name, rule) != 0;)
        if (++finding->rule == RULE_COUNT)
            fatal("%s: the summary has a finding of the unknown rule '%s'; upgrade graphwatch", summary->name, rule);
    CODE_NUMBER(codec, "severity", finding->severity);
    finding->severity = MIN(finding->severity, SEVERITY_ERROR);
    code_text_or_null(codec, "cause", &finding->cause);
    code_text(codec, "headline", &finding->headline);
    CODE_NUMBER(codec, "key", finding->key);
    CODE_NUMBER(codec, "weight[0]", finding->weight[0]);
    CODE_NUMBER(codec, "weight[1]", finding->weight[1]);
    code_processes_of(codec, finding, &summary->processes);
    CODE_LIST(codec, "lines", finding->lines, code_line);
    CODE_LIST(codec, "locations", finding->locations, code_location);
    CODE_LIST(codec, "figures", finding->figures, code_figure);
    code_numbers(codec, "steps", &finding->steps);
}

static void code_summary(struct codec codec, struct summary *summary)
{
    CODE_NUMBER(codec, "max_recordings", summary->policy.max_recordings);
    CODE_NUMBER(codec, "no_recordings_after", summary->policy.no_recordings_after);
    CODE_NUMBER(codec, "max_memory", summary->policy.max_memory);
    CODE_NUMBER(codec, "max_growth", summary->policy.max_growth);
    code_text_or_null(codec, "step_range", &summary->step_range);
    CODE_LIST(codec, "processes", summary->processes, code_process);
    EXTEND(&summary->findings, code_length(codec, "findings", summary->findings.count));
    for (size_t i = 0; i < summary->findings.count; i++)
        code_finding(code_item(codec, "findings", i), &summary->findings.items[i], summary);
}

void summary_write(struct summary *summary, FILE *file)
{
    json_t *document = json_pack("{s:s, s:i}", "format", FORMAT_NAME, "version", SUMMARY_VERSION);
    code_summary((struct codec){.object = document}, summary);
    json_dumpf(document, file, JSON_COMPACT);
    json_decref(document);
}

static bool is_sound_member(const struct member *member)
{
    bool sound = member->rank <= INT32_MAX && member->size <= INT32_MAX;
    FOR_EACH(lane, &member->lanes) {
        sound &= (*lane)->kind <= LANE_RECEIVES && sequence_is_sound(&(*lane)->sequence);
    }
    return sound;
}

/* Every index must point at something. */
static bool is_sound(const struct process *process)
{
    const struct nccl *nccl = &process->nccl;
    bool sound = process->rank >= -1 && process->rank <= INT32_MAX;
    FOR_EACH(wait, &nccl->waits) {
        sound &= wait->member <= nccl->members.count;
    }
    FOR_EACH(turn, &nccl->latest_turns) {
        sound &= turn->member < nccl->members.count;
    }
    FOR_EACH(member, &nccl->members) {
        sound &= is_sound_member(*member);
    }
    return sound;
}

static struct summary *summary_read(const char *path)
{
    struct summary *summary = keep(sizeof *summary);
    const char *problem = NULL, *name = summary->name = printable(path, strlen(path));
    json_t *document = read_json_file(path, &problem);
    if (!document)
        fatal("%s: %s", name, problem);
    bool is_ours = !strcmp(json_string_value(json_object_get(document, "format")) ?: "", FORMAT_NAME);
    json_int_t version = json_integer_value(json_object_get(document, "version"));
    if (is_ours && version <= SUMMARY_VERSION)
        code_summary((struct codec){.object = document, .reads = true}, summary);
    json_decref(document);
    if (!is_ours)
        fatal("%s: not a graphwatch summary", name);
    if (version > SUMMARY_VERSION)
        fatal("%s: the summary has format version %lld, newer than version %d, which graphwatch " GRAPHWATCH_VERSION
              " reads; upgrade graphwatch",
              name, version, SUMMARY_VERSION);
    bool sound = summary->processes.count;
    FOR_EACH(process, &summary->processes) {
        sound &= is_sound(*process);
    }
    if (!sound)
        fatal("%s: the summary is damaged", name);
    return summary;
}

struct job *job_load_or_merge(const string_list *paths, long run)
{
    struct inputs inputs = inputs_open_with_summaries(paths);
    __typeof__((struct job){0}.summaries) summaries = {0};
    process_list summarized = {0};
    FOR_EACH(path, &inputs.summaries) {
        PUSH(&summaries, summary_read(*path));
        FOR_EACH(process, &LAST(&summaries)->processes) {
            PUSH(&summarized, *process);
        }
    }
    struct job *job = job_load_inputs(inputs, &summarized, run);
    job->summaries = summaries;
    RELEASE(&summarized);
    return job;
}
