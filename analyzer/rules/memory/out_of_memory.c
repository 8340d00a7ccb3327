#include "findings/rule.h"

#include "analysis/roles.h"
#include "evidence/leak_evidence.h"
#include "evidence/name_evidence.h"
#include "evidence/shortage_evidence.h"

enum { MOST_SITES = 3 };

JSON_FIGURE(DEVICE, "device", ID);
JSON_FIGURE(REQUESTED, "requested_bytes", BYTES);
TEXT_FIGURE(STEP, "step", COUNT);
TEXT_FIGURE(FAILURES, "failures", COUNT);
TEXT_FIGURE(RETRIES, "retries", COUNT);
TEXT_FIGURE(IN_USE, "in_use", BYTES);
TEXT_FIGURE(CAPACITY, "capacity", BYTES);
TEXT_FIGURE(LEFT_UNUSED, "left_unused", BYTES);         /* only if the request would have fitted */
TEXT_FIGURE(EARLIER_LARGEST, "earlier_largest", BYTES); /* only if the request is far above it */
TEXT_FIGURE(BYTES, "bytes", BYTES);
TEXT_FIGURE(BLOCKS, "blocks", COUNT);
SUBJECT(REQUEST, "request", "failed");
SUBJECT(PART, "part", "");
SUBJECT(HOLDER, "holder", "allocated");
TENSOR_SUBJECT(HOLDING_TENSOR, "holder");
SUBJECT(ROLE_PART, "role", "");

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

static void add_roles(struct finding *finding, const struct shortage *shortage, uint64_t device)
{
    const struct inventory *inventory = shortage->inventory;
    struct roles roles = roles_in(inventory, device);
    for (enum memory_role role = 0; inventory->process->names.walks && role < MEMORY_ROLE_COUNT; role++) {
        if (!roles.by_role[role] || 100 * roles.by_role[role] < LISTED_PART_PERCENT * roles.bytes)
            continue;
        struct subject *subject = add_subject(finding, ROLE_PART, memory_roles[role].name);
        SET_FIGURE(subject, BYTES, roles.by_role[role]);
    }
    if (shortage->verdict == SHORT_BY_DEMAND && shortage->needless.records_graph &&
        2 * roles.by_role[USED_FOR_ACTIVATIONS] > roles.bytes)
        advise(finding, ADVICE_fewer_activations);
    uint64_t for_training = roles.by_role[USED_FOR_GRADIENTS] + roles.by_role[USED_FOR_OPTIMIZER_STATE];
    if (shortage->verdict == SHORT_BY_DEMAND && 4 * for_training > roles.bytes &&
        2 * (for_training + roles.by_role[USED_FOR_PARAMETERS]) > roles.bytes)
        advise(finding, ADVICE_less_training_state);
    RELEASE(&roles.modules);
}

static bool has_room(uint64_t left, uint64_t requested)
{
    return left > ROOM_PER_REQUEST * requested;
}

/* Of the request's line, which may have got as large a block just before it failed. */
static uint64_t largest_in_earlier_steps(const struct process *process, const struct block *request)
{
    const struct holder *line = growth_find(&process->growth, request->stack, request->device);
    if (!line || line->first_step >= request->step)
        return 0;
    return line->step_of_largest == request->step ? line->largest_before_that_step : line->largest;
}

static void explain_fatal(const struct job *job, struct finding *finding)
{
    const struct block *request = &finding->speaker->out_of_memory.request;
    struct shortage shortage = shortage_of(job, finding->speaker);
    const struct inventory *inventory = shortage.inventory;
    SET_FIGURE(finding, IN_USE, inventory->usage[request->device].in_use);
    SET_FIGURE(finding, CAPACITY, shortage.capacity);
    if (request->size && has_room(shortage.left, shortage.needed))
        SET_FIGURE(finding, LEFT_UNUSED, shortage.left);
    uint64_t earlier = largest_in_earlier_steps(inventory->process, request);
    if (earlier && request->size / 2 >= earlier)
        SET_FIGURE(finding, EARLIER_LARGEST, earlier);
    if (earlier && request->size / 2 >= earlier && shortage.verdict == SHORT_BY_DEMAND)
        advise(finding, ADVICE_limit_inputs);
    add_parts(finding, &inventory->process->ledger, &inventory->usage[request->device]);
    add_roles(finding, &shortage, request->device);
    if (!add_shortage(finding, &shortage))
        add_holders(finding, inventory, request->device);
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

static const char *list_parts(const struct finding *finding, struct subject_type type)
{
    const char *parts = "";
    FOR_EACH_SUBJECT(part, finding) {
        if (is_subject(part, type))
            parts = format("%s%s%s %s", parts, *parts ? ", " : "", part->name, SPELLED(part, BYTES));
    }
    return parts;
}

static void say_usage(struct wording *wording, const struct finding *finding)
{
    say(wording, "full", "%s, of %s", has_subject(finding, PART) ? list_parts(finding, PART) : "nothing",
        SPELLED(finding, CAPACITY));
    if (HAS_FIGURE(finding, LEFT_UNUSED))
        say(wording, "", "the device had %s left, so a limit applied, such as set_per_process_memory_fraction",
            SPELLED(finding, LEFT_UNUSED));
    if (has_subject(finding, ROLE_PART))
        say(wording, "roles", "%s", list_parts(finding, ROLE_PART));
    say_spare_parts(wording, finding);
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
    if (HAS_FIGURE(finding, EARLIER_LARGEST))
        say(wording, "size", "that line had never asked for over %s, so this input may be unusually large",
            SPELLED(finding, EARLIER_LARGEST));
    say_usage(wording, finding);
    say_cause_of_shortage(wording, finding);
    say_leak_sites(wording, finding);
    say_gain(wording, finding);
}

const struct rule_code out_of_memory_rule = {
    .find_in_process = find, .explain = explain, .word = word, .is_superseded = is_superseded};
