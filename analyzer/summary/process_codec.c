#include "process_codec.h"

#include "analysis/phase_text.h"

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
    CODE_NUMBER(codec, "length_at_shrink", lane->length_at_shrink);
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
    bool has_whereabouts = nccl->whereabouts.stack;
    CODE_NUMBER(codec, "has_whereabouts", has_whereabouts);
    if (has_whereabouts)
        code_site(codec, "whereabouts", &nccl->whereabouts);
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

static void code_phase(struct codec codec, struct named_phase *phase)
{
    code_text(codec, "kind", &phase->kind);
    code_text(codec, "name", &phase->name);
    CODE_NUMBER(codec, "first_step", phase->first_step);
    CODE_NUMBER(codec, "last_step", phase->last_step);
    CODE_NUMBER(codec, "times", phase->times);
    CODE_NUMBER(codec, "microseconds", phase->microseconds);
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

void code_process(struct codec codec, struct process **slot)
{
    struct process *process = codec.process = *slot = *slot ?: keep(sizeof *process);
    process->is_summary = codec.reads;
    code_trace(code_object(codec, "trace"), &process->trace);
    CODE_LIST(codec, "properties", process->properties, code_property);
    CODE_LIST(codec, "remarks", process->remarks, code_property);
    phases_of(process);
    CODE_LIST(codec, "phases", process->named_phases, code_phase);
    CODE_NUMBER(codec, "rank", process->rank);
    CODE_NUMBER(codec, "world_size", process->world_size);
    CODE_NUMBER(codec, "used_device", process->used_device);
    CODE_NUMBER(codec, "interrupted_at", process->interrupted_at);
    CODE_NUMBER(codec, "is_worker", process->is_worker);
    CODE_NUMBER(codec, "is_shutting_down", process->is_shutting_down);
    code_text_or_null(codec, "loss", &process->loss);
    code_text_or_null(codec, "failed_call", &process->failed_call);
    CODE_NUMBER(codec, "failed_result", process->failed_result);
    code_totals(code_object(codec, "totals"), process);
    code_nccl(code_object(codec, "nccl"), &process->nccl);
}

static bool is_sound_member(const struct member *member)
{
    bool sound = member->rank <= INT32_MAX && member->size <= INT32_MAX;
    FOR_EACH(lane, &member->lanes) {
        sound &= (*lane)->kind <= LANE_RECEIVES && sequence_is_sound(&(*lane)->sequence);
    }
    return sound;
}

bool process_is_sound(const struct process *process)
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
