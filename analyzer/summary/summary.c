#include "summary.h"

#include "codec.h"
#include "read/json_file.h"
#include "version.h"

#define FORMAT_NAME "graphwatch summary"

static void code_call(struct codec codec, struct call *call)
{
    CODE_TEXT(codec, call, name);
    CODE_NUMBER(codec, call, type);
    CODE_NUMBER(codec, call, operation);
    CODE_NUMBER(codec, call, root);
    CODE_SITE(codec, call, site);
    CODE_NUMBER(codec, call, captured);
    CODE_NUMBER(codec, call, signature);
    CODE_NUMBER(codec, call, times);
    CODE_NUMBER(codec, call, bytes);
}

static void code_issue(struct codec codec, struct issue *issue)
{
    CODE_NUMBER(codec, issue, call);
    CODE_NUMBER(codec, issue, count);
}

static void code_phrase(struct codec codec, struct phrase *phrase)
{
    CODE_LIST(codec, phrase, issues, code_issue);
    CODE_NUMBER(codec, phrase, signature);
}

static void code_lane(struct codec codec, struct nccl_lane **slot)
{
    struct nccl_lane *lane = *slot = *slot ?: keep(sizeof *lane);
    struct sequence *sequence = &lane->sequence;
    CODE_NUMBER(codec, lane, kind);
    CODE_NUMBER(codec, lane, peer);
    CODE_LIST(codec, sequence, calls, code_call);
    CODE_LIST(codec, sequence, phrases, code_phrase);
    code_bytes(codec, "code", &sequence->code.items, &sequence->code.count);
    CODE_NUMBER(codec, sequence, length);
    CODE_NUMBER(codec, sequence, hash);
    CODE_NUMBER(codec, sequence, is_plain);
}

static void code_member(struct codec codec, struct member **slot)
{
    struct member *member = *slot = *slot ?: keep(sizeof *member);
    member->process = codec.process;
    CODE_NUMBER(codec, member, identity);
    CODE_NUMBER(codec, member, rank);
    CODE_NUMBER(codec, member, size);
    CODE_SITE(codec, member, created);
    CODE_NUMBER(codec, member, ready_time);
    CODE_LIST(codec, member, lanes, code_lane);
    CODE_NUMBER(codec, member, buffers);
    CODE_NUMBER(codec, member, windows);
    CODE_NUMBER(codec, member, registered_bytes);
    CODE_NUMBER(codec, member, deregistrations);
    CODE_NUMBER(codec, member, error);
    CODE_TEXT_OR_NULL(codec, member, closed_by);
    CODE_NUMBER(codec, member, aborted_time);
    CODE_NUMBER(codec, member, was_drained);
    CODE_NUMBER(codec, member, holders);
    if (member->holders)
        code_call(code_object(codec, "held_call"), &member->held_call);
}

static void code_alias(struct codec codec, struct alias *alias)
{
    CODE_NUMBER(codec, alias, identity);
    CODE_NUMBER(codec, alias, same_as);
}

static void code_wait(struct codec codec, struct wait *wait)
{
    CODE_TEXT(codec, wait, call);
    CODE_NUMBER(codec, wait, member);
    CODE_SITE(codec, wait, site);
    CODE_NUMBER(codec, wait, since);
    CODE_NUMBER(codec, wait, follows_collective);
}

static void code_turn(struct codec codec, struct turn *turn)
{
    CODE_NUMBER(codec, turn, member);
    CODE_NUMBER(codec, turn, index);
}

static void code_nccl(struct codec codec, struct nccl *nccl)
{
    code_numbers(codec, "identities", &nccl->identities);
    CODE_LIST(codec, nccl, members, code_member);
    CODE_LIST(codec, nccl, aliases, code_alias);
    CODE_LIST(codec, nccl, waits, code_wait);
    CODE_LIST(codec, nccl, latest_turns, code_turn);
    CODE_TEXT_OR_NULL(codec, nccl, blind_since);
    CODE_NUMBER(codec, nccl, is_hidden);
    CODE_NUMBER(codec, nccl, was_thinned);
    CODE_TEXT_OR_NULL(codec, nccl, last_work.what);
    CODE_SITE(codec, nccl, last_work.site);
    CODE_NUMBER(codec, nccl, last_work.time);
    CODE_NUMBER(codec, nccl, longest_pause);
    CODE_NUMBER(codec, nccl, device_waits);
    CODE_NUMBER(codec, nccl, long_device_waits);
}

static void code_trace(struct codec codec, struct trace *trace)
{
    CODE_TEXT(codec, trace, name);
    CODE_NUMBER(codec, trace, running);
    CODE_TEXT_OR_NULL(codec, trace, damage);
    CODE_NUMBER(codec, &trace->header, start_us);
    CODE_NUMBER(codec, &trace->header, end_us);
    CODE_NUMBER(codec, &trace->header, alive_us);
    CODE_NUMBER(codec, &trace->header, pid);
    CODE_NUMBER(codec, &trace->header, ending);
    CODE_NUMBER(codec, &trace->header, exit_status);
    CODE_NUMBER(codec, &trace->header, stop_errno);
    trace->path = trace->path ?: "";
}

static void code_property(struct codec codec, struct property *property)
{
    CODE_TEXT(codec, property, key);
    CODE_TEXT(codec, property, value);
}

static void code_totals(struct codec codec, struct process *process)
{
    CODE_NUMBER(codec, process, duration);
    CODE_NUMBER(codec, process, events);
    CODE_NUMBER(codec, process, steps.step);
    CODE_NUMBER(codec, process, history.recordings.count);
    CODE_NUMBER(codec, process, history.gpu.was_on);
    CODE_NUMBER(codec, process, history.gpu.timed_launches);
    CODE_NUMBER(codec, process, history.gpu.nanoseconds);
    CODE_NUMBER(codec, process, history.gpu.idle_nanoseconds);
    CODE_NUMBER(codec, process, kernels.in_graphs);
    CODE_NUMBER(codec, process, kernels.eager);
    CODE_NUMBER(codec, process, launches);
    CODE_NUMBER(codec, process, updates);
    CODE_NUMBER(codec, process, collectives);
    CODE_NUMBER(codec, process, peak_allocated);
    CODE_NUMBER(codec, process, peak_reserved);
    CODE_NUMBER(codec, process, digest.steady_bytes);
    CODE_NUMBER(codec, process, digest.autotuned);
    CODE_NUMBER(codec, process, digest.kernels.all);
    CODE_NUMBER(codec, process, digest.kernels.uncheckable);
    CODE_TEXT_OR_NULL(codec, process, digest.steps_from);
}

static void code_process(struct codec codec, struct process **slot)
{
    struct process *process = codec.process = *slot = *slot ?: keep(sizeof *process);
    process->is_summary = codec.reads;
    code_trace(code_object(codec, "trace"), &process->trace);
    CODE_LIST(codec, process, properties, code_property);
    CODE_LIST(codec, process, remarks, code_property);
    CODE_NUMBER(codec, process, rank);
    CODE_NUMBER(codec, process, world_size);
    CODE_NUMBER(codec, process, used_device);
    CODE_TEXT_OR_NULL(codec, process, loss);
    CODE_TEXT_OR_NULL(codec, process, failed_call);
    CODE_NUMBER(codec, process, failed_result);
    code_totals(code_object(codec, "totals"), process);
    code_nccl(code_object(codec, "nccl"), &process->nccl);
}

/* ---- Findings */

static void code_line(struct codec codec, struct finding_line *line)
{
    CODE_TEXT(codec, line, label);
    CODE_TEXT(codec, line, text);
}

static void code_location(struct codec codec, struct location *location)
{
    CODE_TEXT(codec, location, role);
    code_place(codec, "place", &location->place);
}

static void code_figure(struct codec codec, struct figure *figure)
{
    CODE_TEXT(codec, figure, name);
    CODE_NUMBER(codec, figure, value);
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
    code_text(codec, "rule", &rule, "");
    for (finding->rule = 0; strcmp(rules[finding->rule].name, rule) != 0;)
        if (++finding->rule == RULE_COUNT)
            fatal("%s: the summary has a finding of the unknown rule '%s'; upgrade graphwatch", summary->name, rule);
    CODE_NUMBER(codec, finding, severity);
    finding->severity = MIN(finding->severity, SEVERITY_ERROR);
    CODE_TEXT_OR_NULL(codec, finding, cause);
    CODE_TEXT(codec, finding, headline);
    CODE_NUMBER(codec, finding, key);
    CODE_NUMBER(codec, finding, weight[0]);
    CODE_NUMBER(codec, finding, weight[1]);
    code_processes_of(codec, finding, &summary->processes);
    CODE_LIST(codec, finding, lines, code_line);
    CODE_LIST(codec, finding, locations, code_location);
    CODE_LIST(codec, finding, figures, code_figure);
    code_numbers(codec, "steps", &finding->steps);
}

static void code_summary(struct codec codec, struct summary *summary)
{
    CODE_NUMBER(codec, &summary->policy, max_recordings);
    CODE_NUMBER(codec, &summary->policy, no_recordings_after);
    CODE_NUMBER(codec, &summary->policy, max_memory);
    CODE_NUMBER(codec, &summary->policy, max_growth);
    CODE_TEXT_OR_NULL(codec, summary, step_range);
    CODE_LIST(codec, summary, processes, code_process);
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

struct summary *summary_read(const char *path)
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
