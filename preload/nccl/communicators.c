#include "communicators.h"

#include "base/containers.h"
#include "call_counts.h"
#include "lookup/real_functions.h"
#include "nccl_thread.h"
#include "stack/stacks.h"
#include "trace/definitions.h"
#include "trace/heartbeat.h"
#include "trace/recorder.h"
#include "trace/writer.h"

#include <pthread.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

struct child {
    uint64_t identity;
    const cu_handle *place; /* where NCCL will put its handle */
    pthread_t thread;
    uint32_t stack;
};

/* All of these need the recorder's lock. The maps are by handle. */
static struct map identities, child_counts, states, with_peers;
static LIST_OF(struct child) expected;
static unsigned unlisted; /* communicators with peers that are being joined or freed */
static bool any_expected;

static THREAD_LOCAL unsigned being_freed;

static uint64_t key_of(cu_handle communicator)
{
    return (uintptr_t)communicator;
}

/* The id holds the address at which the ranks meet, so only its hash is kept. */
static uint64_t identity_of_id(const struct nccl_id *id)
{
    return id ? hash_bytes(id, sizeof *id) : 0;
}

static void forget(cu_handle communicator)
{
    struct map *maps[] = {&identities, &child_counts, &states, &with_peers};
    for (size_t i = 0; i < COUNT_OF(maps); i++)
        map_take(maps[i], key_of(communicator));
    nccl_forget_counts(communicator);
}

/* Stops the heartbeat if the last communicator has gone. */
static void recount_peers(void)
{
    if (!recorder_enter())
        return;
    if (!inside_group()) {
        unlisted -= being_freed;
        being_freed = 0;
    }
    bool has_peers = unlisted || with_peers.count;
    /* Stopping needs the lock, lest it undo a start. Starting calls the loader, so it comes after. */
    if (!has_peers)
        heartbeat_want(false);
    recorder_leave();
    if (has_peers)
        heartbeat_want(true);
}

static void note_in_progress(cu_handle communicator)
{
    if (!communicator || !recorder_enter())
        return;
    map_put(&states, key_of(communicator), NCCL_IN_PROGRESS);
    recorder_leave();
}

void after_nccl_wait(cu_handle communicator, int result)
{
    end_nccl_wait(result);
    if (inside_group() || result == NCCL_IN_PROGRESS)
        note_in_progress(communicator);
    recount_peers();
}

static void add(cu_handle communicator, uint64_t identity, int rank, int size, uint32_t stack)
{
    if (!communicator || !identity || !recorder_enter())
        return;
    forget(communicator);
    map_put(&identities, key_of(communicator), identity);
    if (size > 1)
        map_put(&with_peers, key_of(communicator), true);
    EMIT(communicator, .handle = key_of(communicator), .identity = identity, .rank = rank, .size = size,
         .stack = stack);
    recorder_leave();
}

static void count_joining(int change)
{
    if (!recorder_enter())
        return;
    unlisted += change;
    recorder_leave();
}

uint64_t before_join(const char *call, const struct nccl_id *id, int rank, int size)
{
    uint32_t stack = stack_in_full();
    EMIT_ALONE(join_begin, .call = intern_string(call), .identity = identity_of_id(id), .rank = rank, .size = size,
               .stack = stack);
    count_joining(size > 1);
    recount_peers();
    return identity_of_id(id);
}

void after_join(cu_handle communicator, uint64_t identity, int rank, int size, int result)
{
    add(communicator, identity, rank, size, stack_in_full());
    count_joining(-(size > 1));
    after_nccl_wait(communicator, result);
}

void after_init_all(const cu_handle *communicators, int count)
{
    uint64_t identity = mix(mix(mix(0, trace.start_us), getpid()), recorder_now());
    for (int rank = 0; rank < count; rank++)
        add(communicators[rank], identity, rank, count, stack_in_full());
    recount_peers();
}

/* ---- Children */

uint64_t before_derive(const char *call, cu_handle parent, int color)
{
    adopt_if_new(parent);
    before_nccl_wait(call, parent);
    if (!parent || !recorder_enter())
        return 0;
    uint64_t identity = map_get(&identities, key_of(parent)), number = map_get(&child_counts, key_of(parent)) + 1;
    map_put(&child_counts, key_of(parent), number);
    recorder_leave();
    return identity && color != NCCL_NO_COLOR ? mix(mix(identity, number), color) : 0;
}

/* New ranks know only the id, and old ones only the parent. Their root knows both. */
uint64_t before_grow(cu_handle parent, const struct nccl_id *id, int rank, int size)
{
    if (!parent) {
        uint64_t identity = before_join("ncclCommGrow", id, rank, size);
        count_joining(-(size > 1));
        return identity;
    }
    uint64_t identity = before_derive("ncclCommGrow", parent, 0);
    if (id && identity)
        EMIT_ALONE(communicator_alias, .identity = identity_of_id(id), .same_as = identity);
    return identity;
}

/* NCCL's getters call ncclCommGetAsyncError through our wrapper, which must not take that for the program's call. */
static bool ask(const char *query, cu_handle communicator, int *answer)
{
    int (*function)(cu_handle, int *) = (int (*)(cu_handle, int *))find_real(LIBRARY_NCCL, query, NULL);
    nccl_enter();
    bool is_answered = function && !function(communicator, answer);
    nccl_leave();
    return is_answered;
}

static bool is_ready(cu_handle communicator)
{
    int state;
    return communicator && ask("ncclCommGetAsyncError", communicator, &state) && !state;
}

/* NCCL complains of these questions unless the communicator is ready. */
static void adopt(cu_handle communicator, struct child child)
{
    int rank, size;
    if (communicator && ask("ncclCommUserRank", communicator, &rank) && ask("ncclCommCount", communicator, &size))
        add(communicator, child.identity, rank, size, child.stack);
}

void after_derive(cu_handle parent, uint64_t identity, const cu_handle *child, int result)
{
    struct child coming = {identity, child, pthread_self(), stack_in_full()};
    /* A communicator that does not block reports success at once, and gives the child later. */
    if (identity && !result && !inside_group() && is_ready(__atomic_load_n(child, __ATOMIC_ACQUIRE))) {
        adopt(*child, coming);
    } else if (identity && (!result || result == NCCL_IN_PROGRESS) && recorder_enter()) {
        __atomic_store_n(&any_expected, LIST_APPEND(&expected, coming), __ATOMIC_RELAXED);
        recorder_leave();
    }
    after_nccl_wait(parent, result);
}

static struct child take_expected(size_t index)
{
    struct child child = expected.items[index];
    memmove(expected.items + index, expected.items + index + 1, (--expected.count - index) * sizeof child);
    __atomic_store_n(&any_expected, expected.count > 0, __ATOMIC_RELAXED);
    return child;
}

/* The program may be done with that place by now, so the kernel reads it for us. */
static bool holds_handle(const cu_handle *place, cu_handle communicator)
{
    cu_handle found = NULL;
    struct iovec to = {&found, sizeof found}, from = {(void *)place, sizeof found};
    return process_vm_readv(getpid(), &to, 1, &from, 1, 0) == sizeof found && found == communicator;
}

void adopt_if_new(cu_handle communicator)
{
    if (LIKELY(!__atomic_load_n(&any_expected, __ATOMIC_RELAXED)) || !is_ready(communicator) || !recorder_enter())
        return;
    struct child child = {0};
    if (expected.count && !map_get(&identities, key_of(communicator))) {
        size_t index = expected.count - 1;
        while (index && !holds_handle(expected.items[index].place, communicator))
            index--;
        child = take_expected(index);
    }
    recorder_leave();
    if (child.identity)
        adopt(communicator, child);
}

static void adopt_children_of_group(int result)
{
    while (result != NCCL_IN_PROGRESS && recorder_enter()) {
        size_t index = 0;
        while (index < expected.count && !pthread_equal(expected.items[index].thread, pthread_self()))
            index++;
        struct child child = index < expected.count ? take_expected(index) : (struct child){0};
        recorder_leave();
        if (!child.identity)
            break;
        adopt(result ? NULL : *child.place, child);
    }
}

void after_group_end(int result)
{
    if (!end_waits_of_group(result))
        return;
    adopt_children_of_group(result);
    recount_peers();
}

/* ---- States and ends */

void before_close(const char *call, cu_handle communicator, bool frees_handle)
{
    before_nccl_wait(call, communicator);
    if (!frees_handle || !communicator || !recorder_enter())
        return;
    bool had_peers = map_get(&with_peers, key_of(communicator));
    unlisted += had_peers;
    being_freed += had_peers;
    forget(communicator);
    recorder_leave();
}

/* "In progress" is noted only after a call that waits: a communicator that does not block says it at every launch. */
void on_state(cu_handle communicator, int state)
{
    if (state == NCCL_IN_PROGRESS)
        return;
    if (!state)
        adopt_if_new(communicator);
    if (!recorder_enter())
        return;
    if (map_take(&states, key_of(communicator)) != (uint64_t)state)
        EMIT(communicator_state, .communicator = key_of(communicator), .state = state);
    if (state)
        map_put(&states, key_of(communicator), state);
    recorder_leave();
}
