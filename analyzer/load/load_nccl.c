/* Follows communicators, the calls in which the process waits, and what it did last. */
#include "nccl_loader.h"
#include "thresholds.h"

enum { MOST_OPEN_WAITS = 1024, MOST_REGISTERED = 4096 };

static struct member *member_at(const struct loader *loader, uint64_t number)
{
    return number ? loader->process->nccl.members.items[number - 1] : NULL;
}

static uint64_t add_member(struct loader *loader, uint64_t identity, uint64_t rank, uint64_t size, uint32_t stack)
{
    struct member *member = keep(sizeof *member);
    *member = (struct member){.process = loader->process,
                              .identity = identity,
                              .rank = rank & INT32_MAX,
                              .size = size & INT32_MAX,
                              .created = loader_site(loader, stack)};
    PUSH(&loader->process->nccl.members, member);
    return loader->process->nccl.members.count;
}

/* ---- Waits */

static void begin_wait(struct loader *loader, uint32_t call, uint64_t member, uint32_t stack)
{
    struct wait wait = {string_of(loader->symbols, call), member, loader_site(loader, stack), loader->time,
                        loader->nccl->issued_since_wait};
    load_nccl_commit_latest(loader);
    if (loader->nccl->waits.count < MOST_OPEN_WAITS)
        PUSH(&loader->nccl->waits, (struct open_wait){wait, loader->thread, false});
}

static bool is_abort(const char *call)
{
    return !strcmp(call, "ncclCommAbort") || !strcmp(call, "ncclCommRevoke");
}

static bool is_drain(const char *call)
{
    return !strcmp(call, "ncclCommFinalize") || !strcmp(call, "ncclCommDestroy");
}

static void on_wait_begin(struct loader *loader, const struct record_wait_begin *record)
{
    const char *call = string_of(loader->symbols, record->call);
    uint64_t number = member_with_handle(loader, record->communicator);
    struct member *member = member_at(loader, number);
    if (record->communicator && !member)
        return;
    begin_wait(loader, record->call, number, record->stack);
    if (!member)
        return;
    if (is_abort(call) || is_drain(call))
        member->closed_by = member->closed_by ? member->closed_by : call;
    if (is_abort(call) && !member->aborted_time)
        member->aborted_time = MAX(loader->time, 1);
    for (size_t i = 0; !strcmp(call, "ncclCommShrink") && i < member->lanes.count; i++)
        member->lanes.items[i]->length_at_shrink = member->lanes.items[i]->sequence.length;
    /* The ranks that a shrink leaves out do not call it. */
    if (contains_any(call, (const char *[]){"CommSplit", "CommWindowRegister", "CommSuspend", "CommResume", NULL}))
        load_nccl_set_up_call(loader, number, call, loader_site(loader, record->stack));
}

static void finish_wait(struct loader *loader, const struct wait *wait, uint64_t result)
{
    struct nccl *nccl = &loader->process->nccl;
    struct member *member = member_at(loader, wait->member);
    if (!member) {
        nccl->device_waits += wait->follows_collective;
        nccl->long_device_waits += wait->follows_collective && loader->time - wait->since >= LONG_DEVICE_WAIT;
        loader->nccl->issued_since_wait = false;
    } else if (result) {
        member->error = member->error ? member->error : result;
    } else {
        member->ready_time = member->ready_time ? member->ready_time : MAX(loader->time, 1);
        member->was_drained |= is_drain(wait->call) && !member->aborted_time && !member->error;
    }
}

/* Ends the thread's waits, or else, if `member` is not 0, those in progress on that communicator. */
static void end_waits(struct loader *loader, uint64_t member, uint64_t result)
{
    size_t kept = 0;
    FOR_EACH(open, &loader->nccl->waits) {
        bool concerned = member ? open->in_progress && open->wait.member == member
                                : !open->in_progress && open->thread == loader->thread;
        /* A handle that is freed cannot be asked for its state. */
        bool goes_on = result == NCCL_IN_PROGRESS && open->wait.member &&
                       !contains_any(open->wait.call, (const char *[]){"Abort", "Destroy", NULL});
        open->in_progress |= concerned && goes_on;
        if (concerned && !goes_on)
            finish_wait(loader, &open->wait, result == NCCL_IN_PROGRESS ? 0 : result);
        else
            loader->nccl->waits.items[kept++] = *open;
    }
    loader->nccl->waits.count = kept;
}

/* ---- Communicators */

static void on_communicator(struct loader *loader, const struct record_communicator *record)
{
    uint64_t number = 0;
    FOR_EACH(open, &loader->nccl->waits) {
        const struct member *joining = member_at(loader, open->wait.member);
        if (joining && !joining->ready_time && joining->identity == record->identity && joining->rank == record->rank)
            number = open->wait.member;
    }
    if (number && loader->gap.in_digest) /* which has no ends of waits */
        member_at(loader, number)->ready_time = MAX(loader->time, 1);
    if (!number) {
        number = add_member(loader, record->identity, record->rank, record->size, record->stack);
        member_at(loader, number)->ready_time = MAX(loader->time, 1);
    }
    *index_for(&loader->nccl->members_by_handle, record->handle) = number;
}

static void on_state(struct loader *loader, const struct record_communicator_state *record)
{
    uint64_t number = member_with_handle(loader, record->communicator);
    if (!number)
        return;
    struct member *member = member_at(loader, number);
    member->error = member->error ? member->error : record->state;
    end_waits(loader, number, record->state);
}

static void on_registration(struct loader *loader, const struct record_registration *record)
{
    struct member *member = member_at(loader, member_with_handle(loader, record->communicator));
    if (!member)
        return;
    ++*(record->is_window ? &member->windows : &member->buffers);
    member->registered_bytes += record->size;
    struct nccl_reading *reading = loader->nccl;
    if ((record->is_window || reading->registers_on_request) && reading->registered.count < MOST_REGISTERED)
        PUSH(&reading->registered, (struct registered_buffer){member_with_handle(loader, record->communicator),
                                                              record->address, record->size});
}

/* One rank alone copies, and registers nothing. The trace does not say which buffer a deregistration was of. */
enum registration load_nccl_registration(const struct loader *loader, uint64_t communicator, uint64_t address)
{
    uint64_t number = loader->nccl ? member_with_handle(loader, communicator) : 0;
    const struct member *member = member_at(loader, number);
    if (!member || member->size < 2)
        return NOT_REGISTERED;
    FOR_EACH(buffer, &loader->nccl->registered) {
        if (buffer->member == number && address - buffer->address < buffer->size &&
            member->deregistrations < member->buffers + member->windows)
            return member->deregistrations ? MAY_BE_REGISTERED : REGISTERED;
    }
    return loader->process->address_checks.nccl_registers_buffers ? MAY_BE_REGISTERED : NOT_REGISTERED;
}

/* Threads that have no line of the program's to show, such as autograd's, leave the place as it was. */
static void note_work(struct loader *loader, const char *what, uint32_t stack)
{
    __typeof__(loader->process->nccl.last_work) *last = &loader->process->nccl.last_work;
    if (loader->nccl->is_frozen)
        return;
    last->time = loader->time;
    loader->process->nccl.whereabouts.stack = 0;
    if (!stack && last->what)
        return;
    last->what = what;
    last->site = loader_site(loader, stack);
}

NOT_INLINED void load_nccl_note_tensor(struct loader *loader, uint32_t stack)
{
    note_work(loader, "allocated a tensor", stack);
}

void load_nccl_record(struct loader *loader, const struct record *record)
{
    struct nccl *nccl = &loader->process->nccl;
    struct member *member;
    if (loader->nccl->is_frozen)
        return;
    switch ((int)record->tag) {
    case TAG_interrupt: /* from here on each rank winds up from wherever it was */
        loader->nccl->is_frozen = loader->process->interrupted_at && record->time >= loader->process->interrupted_at;
        return;
    case TAG_allocate:
        return record->allocate.by_nccl ? (void)0 : note_work(loader, "allocated memory", record->allocate.stack);
    case TAG_whereabouts:
        nccl->whereabouts = (struct site){record->whereabouts.stack, 0};
        return;
    case TAG_eager_sample:
        return note_work(loader, "launched a kernel", record->eager_sample.stack);
    case TAG_capture_begin:
        return note_work(loader, "began a capture", record->capture_begin.stack);
    case TAG_launch:
        note_work(loader, "replayed a graph", record->launch.stack);
        break;
    case TAG_collective:
        note_work(loader, string_of(loader->symbols, record->collective.call), record->collective.stack);
        if (loader->nccl->waits.count && (member_with_handle(loader, record->collective.communicator)))
            end_waits(loader, member_with_handle(loader, record->collective.communicator), 0);
        break;
    case TAG_join_begin:
        note_work(loader, string_of(loader->symbols, record->join_begin.call), record->join_begin.stack);
        return begin_wait(loader, record->join_begin.call,
                          add_member(loader, record->join_begin.identity, record->join_begin.rank,
                                     record->join_begin.size, record->join_begin.stack),
                          record->join_begin.stack);
    case TAG_wait_begin:
        return on_wait_begin(loader, &record->wait_begin);
    case TAG_wait_end:
        return end_waits(loader, 0, record->wait_end.result);
    case TAG_communicator:
        return on_communicator(loader, &record->communicator);
    case TAG_communicator_alias:
        PUSH(&nccl->aliases, (struct alias){record->communicator_alias.identity, record->communicator_alias.same_as});
        return;
    case TAG_communicator_state:
        return on_state(loader, &record->communicator_state);
    case TAG_registration:
        return on_registration(loader, &record->registration);
    case TAG_deregistration:
        if ((member = member_at(loader, member_with_handle(loader, record->deregistration.communicator))))
            member->deregistrations++;
        return;
    case TAG_gap:
        load_nccl_commit_latest(loader);
        loader->nccl->waits.count = 0;
        if (record->gap == GAP_DAMAGE)
            nccl->blind_since = nccl->blind_since ?: "part of its trace is lost";
        break;
    default:
        break;
    }
    load_nccl_call_record(loader, record);
}

/* NCCL reads its settings as numbers, and takes the default for one that is none. */
static bool is_turned_off(const struct process *process, const char *key)
{
    const char *text = process_property(process, key);
    char *end;
    return text && !strtoll(text, &end, 0) && end != text;
}

void load_nccl_begin(struct loader *loader)
{
    struct process *process = loader->process;
    process->address_checks.nccl_registers_buffers = !is_turned_off(process, "env.NCCL_GRAPH_REGISTER");
    if (!process->nccl.is_used && process->world_size <= 1)
        return;
    loader->nccl = keep(sizeof *loader->nccl);
    loader->nccl->registers_on_request = !is_turned_off(process, "env.NCCL_LOCAL_REGISTER");
}

/* A library that was linked in whole calls NCCL directly, where no preload can come between. */
static bool runs_nccl_kernels(const struct process *process)
{
    FOR_EACH(text, &process->symbols.strings) {
        if (*text && is_nccl_kernel(*text))
            return true;
    }
    return false;
}

void load_nccl_end(struct loader *loader)
{
    struct process *process = loader->process;
    struct nccl *nccl = &process->nccl;
    struct nccl_reading *reading = loader->nccl;
    nccl->calls_were_missed = !nccl->members.count && !process->collectives && runs_nccl_kernels(process);
    if (!reading)
        return;
    load_nccl_finish_calls(loader);
    if (!nccl->blind_since && (process->trace.damage || process->trace.header.stop_errno))
        nccl->blind_since = "its trace stops early";
    for (size_t i = 0; !process->trace.damage && !process->trace.header.stop_errno && i < reading->waits.count; i++)
        PUSH(&nccl->waits, reading->waits.items[i].wait);
    RELEASE(&reading->waits);
    RELEASE(&reading->registered);
    HASH_CLEAR(hh, reading->members_by_handle);
    HASH_CLEAR(hh, reading->calls);
    HASH_CLEAR(hh, reading->call_lists);
    HASH_CLEAR(hh, reading->split_buffers);
}
