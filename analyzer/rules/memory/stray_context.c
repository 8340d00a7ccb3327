#include "findings/rule.h"

#include "analysis/sharing.h"

JSON_FIGURE(DEVICE, "device", ID);
JSON_FIGURE(STRAY, "stray_bytes", BYTES);
TEXT_FIGURE(HOME, "home_device", ID);
SUBJECT(FIRST_USE, "stray-use", "cause"); /* its ranks are those whose card it is */

struct stray {
    uint64_t device, home;
    const struct process *owner;
};

static uint64_t allocations_on(const struct process *process, uint64_t device)
{
    return process->ledger.devices[device] ? process->ledger.devices[device]->allocations : 0;
}

static uint64_t home_of(const struct process *process)
{
    uint64_t home = 0;
    FOR_EACH_DEVICE(device, &process->ledger) {
        home = device->allocations > allocations_on(process, home) ? device->index : home;
    }
    return home;
}

static const struct process *rank_at_home_on(const struct job *job, const struct process *guest, uint64_t device)
{
    const char *card = card_of(guest, device);
    FOR_EACH(other, &job->processes) {
        if (card && !(*other)->is_summary && (*other)->rank >= 0 && (*other)->rank != guest->rank &&
            lived_together(guest, *other) && !strcmp(card_of(*other, home_of(*other)) ?: "", card))
            return *other;
    }
    return NULL;
}

/* A rank that works on two devices, as a pipeline may, allocates on both all along. */
static void find(const struct search *search, struct process *process)
{
    uint64_t home = home_of(process);
    for (uint64_t device = 0; process->rank >= 0 && device < process->contexts.count; device++) {
        const struct device *used = process->ledger.devices[device];
        if (device == home || !process->contexts.items[device].is_alive || !allocations_on(process, home) ||
            100 * allocations_on(process, device) > STRAY_ALLOCATIONS_PERCENT * allocations_on(process, home) ||
            (used && used->accounts[ACCOUNT_IMPORTED]))
            continue;
        struct stray stray = {device, home, rank_at_home_on(search->job, process, device)};
        if (stray.owner)
            report(search, process,
                   (struct sighting){.key = place_key(place_of_site(process, process->contexts.items[device].site)),
                                     .weight = {used ? used->peak_held : 0},
                                     .evidence = KEEP_COPY(stray)});
    }
}

static void explain(const struct search *search, struct finding *finding)
{
    (void)search;
    const struct stray *stray = finding->evidence;
    const struct process *process = finding->speaker;
    SET_FIGURE(finding, DEVICE, stray->device);
    SET_FIGURE(finding, HOME, stray->home);
    SET_FIGURE(finding, STRAY, finding->weight[0]);
    struct subject *use = add_site(finding, FIRST_USE, process, process->contexts.items[stray->device].site);
    use->ranks = process_name(stray->owner);
    advise(finding, use->route.routines & routines_that(ROLE_LOADS_CHECKPOINT) ? ADVICE_load_onto_host
                    : process_uses_pytorch(process)                            ? ADVICE_set_device_first
                                                                               : ADVICE_choose_device_first);
}

static void word(const struct finding *finding, struct wording *wording)
{
    const struct subject *use = subject_of(finding, FIRST_USE);
    wording->headline = format("%s ha%s a context on the GPU of %s", who(finding),
                               finding->processes.count > 1 ? "ve" : "s", use->ranks);
    say(wording, "in", "%s works on device %s, and holds the context's own memory%s on device %s",
        process_name(finding->speaker), SPELLED(finding, HOME),
        FIGURE(finding, STRAY) ? format(" and up to %s more", SPELLED(finding, STRAY)) : "", SPELLED(finding, DEVICE));
    say(wording, "where", "it first used that device at");
    say_site(wording, use);
}

const struct rule_code stray_context_rule = {.find_in_process = find, .explain = explain, .word = word};
