#include "leak_evidence.h"

#include "name_evidence.h"

enum { MOST_SITES = 3 };

SUBJECT(GROWING, "growing", "allocated");
TEXT_FIGURE(PER_STEP, "bytes_per_step", BYTES);
TEXT_FIGURE(OTHER_LINES, "other_leaking_lines", COUNT);
TEXT_FIGURE(SO_FAR, "bytes_so_far", BYTES);

enum advice_id advice_on_communicators(const struct process *process)
{
    return process_uses_pytorch(process) ? ADVICE_destroy_groups : ADVICE_destroy_communicators;
}

static bool holds_tensors(const struct leak *leak, const struct holder *holder)
{
    return leak->kind == GROWING_BUFFERS && holder->account == ACCOUNT_TENSORS && process_uses_pytorch(leak->process);
}

static enum advice_id advice_on(const struct finding *finding, const struct leak *leak)
{
    const struct holder *holder = leak->sites.items[0].holder;
    if (holder->paths && holder->paths->best.name && holder->paths->best.name->length < holder->paths->best.name->limit)
        return ADVICE_lower_limit;
    if (leak->reason == GROWS_WITH_LAYERS)
        return ADVICE_finished_layers_to_host;
    if (leak->reason == GROWS_UNTIL_JOINED)
        return ADVICE_parts_to_host;
    if (leak->reason != GROWS_AS_LEAK)
        return leak->reason == GROWS_WITH_INPUTS ? ADVICE_try_longest_first : ADVICE_limit_sequence;
    if (leak->kind == GROWING_PINNED)
        return process_uses_pytorch(leak->process) ? ADVICE_keep_pageable : ADVICE_free_buffers;
    if (leak->kind != GROWING_BUFFERS)
        return leak->kind == GROWING_STREAMS ? ADVICE_destroy_streams : ADVICE_fixed_set_of_graphs;
    if (holder->account == ACCOUNT_NCCL)
        return advice_on_communicators(leak->process);
    return is_kept_by_cycle(finding)         ? ADVICE_break_cycle
           : is_kept_by_exception(finding)   ? ADVICE_keep_message_only
           : is_kept_by_cache(finding)       ? ADVICE_bound_cache
           : is_kept_by_hook(finding)        ? ADVICE_remove_hooks
           : is_kept_by_queue(finding)       ? ADVICE_bound_queue
           : is_kept_by_graph(finding)       ? ADVICE_detach_before_keeping
           : may_be_kept_by_handles(finding) ? ADVICE_drop_handles
           : holds_tensors(leak, holder)     ? ADVICE_copy_tensors_to_host
                                             : ADVICE_free_buffers;
}

void add_leak_sites(struct finding *finding, const struct leak *leak)
{
    double listed = 0;
    size_t i = 0;
    for (; i < MIN(leak->sites.count, MOST_SITES); i++) {
        const struct leak_site *site = &leak->sites.items[i];
        if (i && 100 * site->bytes_per_step < LISTED_LEAK_PERCENT * leak->bytes_per_step)
            break;
        struct subject *growing =
            add_site(finding, GROWING, leak->process, (struct site){site->holder->stack, site->holder->context});
        growing->range = site->holder->range ?: "";
        growing->kind = site->holder->account == ACCOUNT_NCCL ? "nccl" : "";
        SET_FIGURE(growing, PER_STEP, llround(site->bytes_per_step));
        SET_FIGURE(growing, SO_FAR, site->bytes);
        if (holds_tensors(leak, site->holder))
            add_keeper(finding, leak->process, site->holder, site->rise.since);
        listed += site->bytes_per_step;
    }
    if (2 * listed < leak->bytes_per_step)
        SET_FIGURE(finding, OTHER_LINES, leak->sites.count - i);
    advise(finding, advice_on(finding, leak));
}

void say_leak_sites(struct wording *wording, const struct finding *finding)
{
    FOR_EACH_SUBJECT(site, finding) {
        if (!is_subject(site, GROWING))
            continue;
        const char *label = site == subject_of(finding, GROWING) ? "grows" : "";
        if (has_cause(finding, "streams"))
            say(wording, label, "%s so far, made at", COUNTED(site, SO_FAR, "stream"));
        else
            say(wording, label, "%s a step, %s so far, allocated at", SPELLED(site, PER_STEP), SPELLED(site, SO_FAR));
        say_site(wording, site);
        say_keeper(wording, finding, site);
        if (is_kind(site, "nccl"))
            say(wording, "", "these are NCCL's buffers, which last as long as their communicator");
    }
    if (FIGURE(finding, OTHER_LINES))
        say(wording, "", "... and most of it at %s; graphwatch memory --at end lists them",
            COUNTED(finding, OTHER_LINES, "other line"));
}
