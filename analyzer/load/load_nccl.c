/* Follows communicators, the calls in which the process waits, and what it did last. */
#include "nccl_loader.h"
#include "thresholds.h"

enum { MOST_OPEN_WAITS = 1024 };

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
    /* The ranks that a shrink leaves out do not call it. */
    if (!strcmp(call, "ncclCommSplit") || !strcmp(call, "ncclCommWindowRegister"))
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
}

/* Threads that have no line of the program's to show, such as autograd's, leave the place as it was. */
static void note_work(struct loader *loader, const char *what, uint32_t stack)
{
    __typeof__(loader->process->nccl.last_work) *last = &loader->process->nccl.last_work;
    last->time = loader->time;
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
    switch ((int)record->tag) {
    case TAG_allocate:
        return record->allocate.by_nccl ? (void)0 : note_work(loader, "allocated memory", record->allocate.stack);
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

void load_nccl_begin(struct loader *loader)
{
    const struct process *process = loader->process;
    if (process->nccl.is_used || process->world_size > 1)
        loader->nccl = keep(sizeof *loader->nccl);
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
    HASH_CLEAR(hh, reading->members_by_handle);
    HASH_CLEAR(hh, reading->calls);
    HASH_CLEAR(hh, reading->call_lists);
    HASH_CLEAR(hh, reading->split_buffers);
}
