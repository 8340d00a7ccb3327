#include "findings/rule.h"

#include "analysis/sharing.h"
#include "evidence/leak_evidence.h"
#include "evidence/name_evidence.h"
#include "load/second_pass.h"

enum { MOST_SITES = 3 };

JSON_FIGURE(DEVICE, "device", ID);
JSON_FIGURE(REQUESTED, "requested_bytes", BYTES);
TEXT_FIGURE(STEP, "step", COUNT);
TEXT_FIGURE(FAILURES, "failures", COUNT);
TEXT_FIGURE(RETRIES, "retries", COUNT);
TEXT_FIGURE(IN_USE, "in_use", BYTES);
TEXT_FIGURE(CAPACITY, "capacity", BYTES);
TEXT_FIGURE(LEFT_UNUSED, "left_unused", BYTES); /* only if the request would have fitted */
TEXT_FIGURE(BYTES, "bytes", BYTES);
TEXT_FIGURE(BLOCKS, "blocks", COUNT);
TEXT_FIGURE(LARGEST, "largest", BYTES);
SUBJECT(REQUEST, "request", "failed");
SUBJECT(PART, "part", "");
SUBJECT(HOLDER, "holder", "allocated");
TENSOR_SUBJECT(HOLDING_TENSOR, "holder");
SUBJECT(FREE_SPACE, "free-space", "");
SUBJECT(SHARERS, "sharers", "");

static void find(const struct search *search, struct process *process)
{
    if (ran_out_of_memory(process))
        report(search, process, (struct sighting){0});
    else if (process->out_of_memory.position)
        report(search, process, (struct sighting){.key = hash_string("recovered"), .cause = "recovered"})->severity =
            SEVERITY_NOTE;
}

static bool is_superseded(const struct finding *finding, const struct finding *other)
{
    return has_cause(finding, "recovered") && other->rule == RULE_out_of_memory && other->severity == SEVERITY_ERROR;
}

static void add_parts(struct finding *finding, const struct ledger *ledger, const struct usage *usage)
{
    for (enum part part = 0; part < PART_COUNT; part++) {
        if (!usage->parts[part] || 100 * usage->parts[part] < LISTED_PART_PERCENT * usage_total(usage))
            continue;
        struct subject *subject = add_subject(finding, PART, part_name(ledger, part));
        SET_FIGURE(subject, BYTES, usage->parts[part]);
    }
}

static void add_holders(struct finding *finding, const struct inventory *inventory, uint64_t device)
{
    site_list sites = inventory_sites(inventory, device);
    for (size_t i = 0; i < MIN(sites.count, MOST_SITES); i++) {
        const struct site_total *site = &sites.items[i];
        if (100 * site->bytes < LISTED_HOLDER_PERCENT * sites.items[0].bytes)
            break;
        struct subject *holder =
            add_site(finding, HOLDER, inventory->process, (struct site){site->example.stack, site->example.context});
        holder->range = site->example.range ?: "";
        SET_FIGURE(holder, BYTES, site->bytes);
        SET_FIGURE(holder, BLOCKS, site->blocks);
        add_tensor(finding, HOLDING_TENSOR, site->name);
    }
    RELEASE(&sites);
}

/* The request would have fitted without what leaked. */
static bool leak_is_to_blame(const struct leak *leak, uint64_t requested, uint64_t in_use)
{
    uint64_t leaked = 0;
    FOR_EACH(site, &leak->sites) {
        leaked += site->bytes;
    }
    return leaked && leaked >= requested && 100 * leaked >= FATAL_LEAK_PERCENT * in_use;
}

static bool has_room(uint64_t left, uint64_t requested)
{
    return left > ROOM_PER_REQUEST * requested;
}

static void add_other_cause(struct finding *finding, const struct inventory *inventory, struct sharing sharing,
                            uint64_t left)
{
    const struct block *request = &finding->speaker->out_of_memory.request;
    struct free_space space = inventory_free_space(inventory, request->device);
    add_holders(finding, inventory, request->device);
    if (subject_of(finding, HOLDER)->route.routines & routines_that(ROLE_GATHERS_RESULTS)) {
        finding->cause = "results";
    } else if (space.bytes >= request->size && space.largest < request->size) {
        finding->cause = "fragmentation";
        struct subject *cached = add_subject(finding, FREE_SPACE, "");
        SET_FIGURE(cached, BYTES, space.bytes);
        SET_FIGURE(cached, BLOCKS, space.blocks);
        SET_FIGURE(cached, LARGEST, space.largest);
        advise(finding, ADVICE_expandable_segments);
    } else if (describe_sharing(sharing) && inventory->usage[request->device].parts[PART_REST] >= request->size &&
               !has_room(left, request->size)) {
        finding->cause = "other-process";
        struct subject *sharers = add_subject(finding, SHARERS, "");
        sharers->ranks = sharing.others;
        SET_FIGURE(sharers, BYTES, sharing.unexplained_bytes);
    } else {
        finding->cause = "demand";
    }
}

static void explain_fatal(const struct job *job, struct finding *finding)
{
    const struct process *process = finding->speaker;
    const struct block *request = &process->out_of_memory.request;
    const struct device *device = process->ledger.devices[request->device];
    const struct inventory *inventory =
        process_inventory(process, (struct moment){AT_POSITION, process->out_of_memory.position, 0});
    const struct usage *usage = &inventory->usage[request->device];
    uint64_t capacity = device_capacity(process, device), left = capacity - MIN(capacity, usage_total(usage));
    SET_FIGURE(finding, IN_USE, usage->in_use);
    SET_FIGURE(finding, CAPACITY, capacity);
    if (request->size && has_room(left, request->size))
        SET_FIGURE(finding, LEFT_UNUSED, left);
    add_parts(finding, &inventory->process->ledger, usage);
    struct leak leak = find_leak(process, device);
    if (leak_is_to_blame(&leak, request->size, usage->in_use)) {
        finding->cause = "leak";
        add_leak_sites(finding, &leak);
    } else {
        add_other_cause(finding, inventory, find_sharing(job, process, device), left);
    }
    RELEASE(&leak.sites);
}

static void explain(const struct search *search, struct finding *finding)
{
    const struct out_of_memory *event = &finding->speaker->out_of_memory;
    SET_FIGURE(finding, DEVICE, event->request.device);
    SET_FIGURE(finding, REQUESTED, event->request.size);
    SET_FIGURE(finding, STEP, event->request.step);
    SET_FIGURE(finding, FAILURES, event->failures);
    SET_FIGURE(finding, RETRIES, event->retries);
    add_site(finding, REQUEST, finding->speaker, (struct site){event->request.stack, event->request.context});
    if (!has_cause(finding, "recovered"))
        explain_fatal(search->job, finding);
}

static void say_usage(struct wording *wording, const struct finding *finding)
{
    const char *parts = "";
    FOR_EACH_SUBJECT(part, finding) {
        if (is_subject(part, PART))
            parts = format("%s%s%s %s", parts, *parts ? ", " : "", part->name, SPELLED(part, BYTES));
    }
    say(wording, "full", "%s, of %s", *parts ? parts : "nothing", SPELLED(finding, CAPACITY));
    if (HAS_FIGURE(finding, LEFT_UNUSED))
        say(wording, "", "the device had %s left, so a limit applied, such as set_per_process_memory_fraction",
            SPELLED(finding, LEFT_UNUSED));
    FOR_EACH_SUBJECT(holder, finding) {
        if (!is_subject(holder, HOLDER))
            continue;
        say(wording, holder == subject_of(finding, HOLDER) ? "held" : "", "%s in %s: %s", SPELLED(holder, BYTES),
            COUNTED(holder, BLOCKS, "block"), cite(holder));
        say_deeper_lines(wording, holder);
        if (subject_after(finding, holder, HOLDING_TENSOR))
            say(wording, "", "  held by %s", cite_tensor(subject_after(finding, holder, HOLDING_TENSOR)));
        if (*holder->range)
            say(wording, "", "  in the range %s", holder->range);
    }
}

static const char *describe_cause(const struct finding *finding)
{
    const struct subject *cached = subject_of(finding, FREE_SPACE), *sharers = subject_of(finding, SHARERS);
    if (has_cause(finding, "leak"))
        return "a leak: memory grew at a steady rate until none was left";
    if (has_cause(finding, "results"))
        return "the results of an evaluation pile up on the device, and no line holds more";
    if (has_cause(finding, "fragmentation"))
        return format("fragmentation: %s is cached and free, but in %s of at most %s", SPELLED(cached, BYTES),
                      COUNTED(cached, BLOCKS, "piece"), SPELLED(cached, LARGEST));
    return describe_sharing((struct sharing){sharers->ranks, FIGURE(sharers, BYTES)})
               ?: "no leak and no fragmentation: the job needs more than there is";
}

static void word(const struct finding *finding, struct wording *wording)
{
    say(wording, "in", "%s: %s asked of device %s%s", who(finding),
        FIGURE(finding, REQUESTED) ? SPELLED(finding, REQUESTED) : "memory for an executable", SPELLED(finding, DEVICE),
        FIGURE(finding, STEP) ? format(" in step %s", SPELLED(finding, STEP)) : "");
    say_site(wording, subject_of(finding, REQUEST));
    if (has_cause(finding, "recovered")) {
        wording->headline =
            FIGURE(finding, FAILURES)
                ? format("memory ran out %s, and the program went on", COUNTED(finding, FAILURES, "time"))
                : format("memory ran out %s, and the allocator recovered by emptying its cache",
                         COUNTED(finding, RETRIES, "time"));
        return;
    }
    wording->headline = format("the job ran out of memory with %s in use", SPELLED(finding, IN_USE));
    say_usage(wording, finding);
    say(wording, "cause", "%s", describe_cause(finding));
    say_leak_sites(wording, finding);
}

const struct rule_code out_of_memory_rule = {
    .find_in_process = find, .explain = explain, .word = word, .is_superseded = is_superseded};
