/* Follows communicators, the calls in which the process waits, and what it did last. */
#include "load_nccl.h"

enum { LONG_WAIT_MICROSECONDS = 10000, MOST_OPEN_WAITS = 1024 };

uint64_t *index_for(struct indexed **table, uint64_t key)
{
    return &TABLE_ENSURE(*table, key)->index;
}

uint64_t member_with_handle(const struct replay *replay, uint64_t handle)
{
    const struct indexed *entry = TABLE_FIND(replay->nccl->members_by_handle, handle);
    return entry ? entry->index : 0;
}

static struct member *member_at(const struct replay *replay, uint64_t number)
{
    return number ? replay->process->nccl.members.items[number - 1] : NULL;
}

static uint64_t add_member(struct replay *replay, uint64_t identity, uint64_t rank, uint64_t size, uint32_t stack)
{
    struct member *member = keep(sizeof *member);
    *member = (struct member){.process = replay->process,
                              .identity = identity,
                              .rank = rank & INT32_MAX,
                              .size = size & INT32_MAX,
                              .created = replay_site(replay, stack)};
    PUSH(&replay->process->nccl.members, member);
    return replay->process->nccl.members.count;
}

/* ---- Waits */

static void begin_wait(struct replay *replay, uint32_t call, uint64_t member, uint32_t stack)
{
    struct wait wait = {string_of(replay->symbols, call), member, replay_site(replay, stack), replay->time,
                        replay->nccl->issued_since_wait};
    replay_nccl_commit_latest(replay);
    if (replay->nccl->waits.count < MOST_OPEN_WAITS)
        PUSH(&replay->nccl->waits, (struct open_wait){wait, replay->thread, false});
}

static bool is_abort(const char *call)
{
    return !strcmp(call, "ncclCommAbort") || !strcmp(call, "ncclCommRevoke");
}

static bool is_drain(const char *call)
{
    return !strcmp(call, "ncclCommFinalize") || !strcmp(call, "ncclCommDestroy");
}

static void on_wait_begin(struct replay *replay, const struct record_wait_begin *record)
{
    const char *call = string_of(replay->symbols, record->call);
    uint64_t number = member_with_handle(replay, record->communicator);
    struct member *member = member_at(replay, number);
    if (record->communicator && !member)
        return;
    begin_wait(replay, record->call, number, record->stack);
    if (!member)
        return;
    if (is_abort(call) || is_drain(call))
        member->closed_by = member->closed_by ? member->closed_by : call;
    if (is_abort(call) && !member->aborted_time)
        member->aborted_time = MAX(replay->time, 1);
    /* The ranks that a shrink leaves out do not call it. */
    if (!strcmp(call, "ncclCommSplit") || !strcmp(call, "ncclCommWindowRegister"))
        replay_nccl_set_up_call(replay, number, call, replay_site(replay, record->stack));
}

static void finish_wait(struct replay *replay, const struct wait *wait, uint64_t result)
{
    struct nccl *nccl = &replay->process->nccl;
    struct member *member = member_at(replay, wait->member);
    if (!member) {
        nccl->device_waits += wait->follows_collective;
        nccl->long_device_waits += wait->follows_collective && replay->time - wait->since >= LONG_WAIT_MICROSECONDS;
        replay->nccl->issued_since_wait = false;
    } else if (result) {
        member->error = member->error ? member->error : result;
    } else {
        member->ready_time = member->ready_time ? member->ready_time : MAX(replay->time, 1);
        member->was_drained |= is_drain(wait->call) && !member->aborted_time && !member->error;
    }
}

/* Ends the thread's waits, or else, if `member` is not 0, those in progress on that communicator. */
static void end_waits(struct replay *replay, uint64_t member, uint64_t result)
{
    size_t kept = 0;
    FOR_EACH(open, &replay->nccl->waits) {
        bool concerned = member ? open->in_progress && open->wait.member == member
                                : !open->in_progress && open->thread == replay->thread;
        /* A handle that is freed cannot be asked for its state. */
        bool goes_on = result == NCCL_IN_PROGRESS && open->wait.member &&
                       !contains_any(open->wait.call, (const char *[]){"Abort", "Destroy", NULL});
        open->in_progress |= concerned && goes_on;
        if (concerned && !goes_on)
            finish_wait(replay, &open->wait, result == NCCL_IN_PROGRESS ? 0 : result);
        else
            replay->nccl->waits.items[kept++] = *open;
    }
    replay->nccl->waits.count = kept;
}

/* ---- Communicators */

static void on_communicator(struct replay *replay, const struct record_communicator *record)
{
    uint64_t number = 0;
    FOR_EACH(open, &replay->nccl->waits) {
        const struct member *joining = member_at(replay, open->wait.member);
        if (joining && !joining->ready_time && joining->identity == record->identity && joining->rank == record->rank)
            number = open->wait.member;
    }
    if (number && replay->gap.in_digest) /* which has no ends of waits */
        member_at(replay, number)->ready_time = MAX(replay->time, 1);
    if (!number) {
        number = add_member(replay, record->identity, record->rank, record->size, record->stack);
        member_at(replay, number)->ready_time = MAX(replay->time, 1);
    }
    *index_for(&replay->nccl->members_by_handle, record->handle) = number;
}

static void on_state(struct replay *replay, const struct record_communicator_state *record)
{
    uint64_t number = member_with_handle(replay, record->communicator);
    if (!number)
        return;
    struct member *member = member_at(replay, number);
    member->error = member->error ? member->error : record->state;
    end_waits(replay, number, record->state);
}

static void on_registration(struct replay *replay, const struct record_registration *record)
{
    struct member *member = member_at(replay, member_with_handle(replay, record->communicator));
    if (!member)
        return;
    ++*(record->is_window ? &member->windows : &member->buffers);
    member->registered_bytes += record->size;
}

/* Threads that have no line of the program's to show, such as autograd's, leave the place as it was. */
static void note_work(struct replay *replay, const char *what, uint32_t stack)
{
    __typeof__(replay->process->nccl.last_work) *last = &replay->process->nccl.last_work;
    last->time = replay->time;
    if (!stack && last->what)
        return;
    last->what = what;
    last->site = replay_site(replay, stack);
}

NOT_INLINED void replay_nccl_note_tensor(struct replay *replay, uint32_t stack)
{
    note_work(replay, "allocated a tensor", stack);
}

void replay_nccl_record(struct replay *replay, const struct record *record)
{
    struct nccl *nccl = &replay->process->nccl;
    struct member *member;
    switch ((int)record->tag) {
    case TAG_allocate:
        return record->allocate.by_nccl ? (void)0 : note_work(replay, "allocated memory", record->allocate.stack);
    case TAG_eager_sample:
        return note_work(replay, "launched a kernel", record->eager_sample.stack);
    case TAG_capture_begin:
        return note_work(replay, "began a capture", record->capture_begin.stack);
    case TAG_launch:
        note_work(replay, "replayed a graph", record->launch.stack);
        break;
    case TAG_collective:
        note_work(replay, string_of(replay->symbols, record->collective.call), record->collective.stack);
        if (replay->nccl->waits.count && (member_with_handle(replay, record->collective.communicator)))
            end_waits(replay, member_with_handle(replay, record->collective.communicator), 0);
        break;
    case TAG_join_begin:
        note_work(replay, string_of(replay->symbols, record->join_begin.call), record->join_begin.stack);
        return begin_wait(replay, record->join_begin.call,
                          add_member(replay, record->join_begin.identity, record->join_begin.rank,
                                     record->join_begin.size, record->join_begin.stack),
                          record->join_begin.stack);
    case TAG_wait_begin:
        return on_wait_begin(replay, &record->wait_begin);
    case TAG_wait_end:
        return end_waits(replay, 0, record->wait_end.result);
    case TAG_communicator:
        return on_communicator(replay, &record->communicator);
    case TAG_communicator_alias:
        PUSH(&nccl->aliases, (struct alias){record->communicator_alias.identity, record->communicator_alias.same_as});
        return;
    case TAG_communicator_state:
        return on_state(replay, &record->communicator_state);
    case TAG_registration:
        return on_registration(replay, &record->registration);
    case TAG_deregistration:
        if ((member = member_at(replay, member_with_handle(replay, record->deregistration.communicator))))
            member->deregistrations++;
        return;
    case TAG_gap:
        replay_nccl_commit_latest(replay);
        replay->nccl->waits.count = 0;
        if (record->gap == GAP_DAMAGE)
            nccl->blind_since = nccl->blind_since ?: "part of its trace is lost";
        break;
    default:
        break;
    }
    replay_nccl_call_record(replay, record);
}

void replay_nccl_begin(struct replay *replay)
{
    const struct process *process = replay->process;
    if (process->nccl.is_used || process->world_size > 1)
        replay->nccl = keep(sizeof *replay->nccl);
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

void replay_nccl_end(struct replay *replay)
{
    struct process *process = replay->process;
    struct nccl *nccl = &process->nccl;
    struct nccl_reading *reading = replay->nccl;
    nccl->is_hidden = !nccl->members.count && !process->collectives && runs_nccl_kernels(process);
    if (!reading)
        return;
    replay_nccl_finish_calls(replay);
    if (!nccl->blind_since && (process->trace.damage || process->trace.header.stop_errno))
        nccl->blind_since = "its trace stops early";
    for (size_t i = 0; !process->trace.damage && !process->trace.header.stop_errno && i < reading->waits.count; i++)
        PUSH(&nccl->waits, reading->waits.items[i].wait);
    RELEASE(&reading->waits);
    HASH_CLEAR(hh, reading->members_by_handle);
    HASH_CLEAR(hh, reading->calls);
    HASH_CLEAR(hh, reading->phrases);
    HASH_CLEAR(hh, reading->split_buffers);
}
