#include "findings/rule.h"

#include "evidence/leak_evidence.h"

JSON_FIGURE(LIMIT, "limit", BYTES);
JSON_FIGURE(EXCESS, "excess", BYTES);
TEXT_FIGURE(DEVICE, "device", ID);

static void check_budget(const struct search *search, struct process *process, const struct device *device,
                         const char *cause, uint64_t value, uint64_t limit)
{
    if (value > limit)
        report(search, process,
               (struct sighting){.key = hash_string(cause), .weight = {value}, .cause = cause, .evidence = device});
}

static void find(const struct search *search, struct process *process)
{
    FOR_EACH_DEVICE(device, &process->ledger) {
        check_budget(search, process, device, "peak", device->peak_held, search->policy->max_memory);
        check_budget(search, process, device, "growth", llround(growth_per_step(process, device)),
                     search->policy->max_growth);
    }
}

static void explain(const struct search *search, struct finding *finding)
{
    const struct device *device = finding->evidence;
    bool is_peak = has_cause(finding, "peak");
    uint64_t limit = is_peak ? search->policy->max_memory : search->policy->max_growth;
    SET_FIGURE(finding, LIMIT, limit);
    SET_FIGURE(finding, EXCESS, finding->weight[0] - limit);
    SET_FIGURE(finding, DEVICE, device->index);
    if (is_peak)
        return advise(finding, ADVICE_list_peak);
    struct leak leak = find_leak(finding->speaker, device);
    if (leak.sites.count)
        add_leak_sites(finding, &leak);
    RELEASE(&leak.sites);
}

static void word(const struct finding *finding, struct wording *wording)
{
    const char *value = as_bytes(FIGURE(finding, LIMIT) + FIGURE(finding, EXCESS)), *limit = SPELLED(finding, LIMIT);
    wording->headline = has_cause(finding, "peak")
                            ? format("a process held %s of a device, and --max-memory allows %s", value, limit)
                            : format("memory grows by %s a step, and --max-growth allows %s", value, limit);
    say(wording, "in", "%s: device %s is over by %s", who(finding), SPELLED(finding, DEVICE), SPELLED(finding, EXCESS));
    say_leak_sites(wording, finding);
}

const struct rule_code memory_budget_rule = {.find_in_process = find, .explain = explain, .word = word};
