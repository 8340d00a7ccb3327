/* Calls that wait for other ranks on the host, and the communicators that are made from others. */
#include "communicator.h"

#include <unistd.h>

enum { POLL_MICROSECONDS = 500 };

__thread int group_depth;
static __thread Errand *grouped;
static __thread size_t grouped_count;

ncclResult_t finish_grouped_errands(void)
{
    ncclResult_t result = ncclSuccess;
    while (grouped_count) {
        Errand errand = grouped[0];
        memmove(grouped, grouped + 1, --grouped_count * sizeof errand);
        if (!errand.communicator->blocking) {
            errand.communicator->errand = duplicate(&errand, sizeof errand);
            result = ncclInProgress;
        } else if (!errand.advance(&errand)) {
            grouped[grouped_count++] = errand;
            usleep(POLL_MICROSECONDS);
        }
    }
    return result;
}

ncclResult_t run_errand(Errand errand)
{
    APPEND(grouped, grouped_count, errand);
    return group_depth ? ncclSuccess : finish_grouped_errands();
}

bool is_busy(ncclComm_t communicator)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    HOLD(&mutex);
    Errand *errand = communicator->errand;
    if (!errand || !errand->advance(errand))
        return errand;
    communicator->errand = NULL;
    free(errand);
    return false;
}

bool all_have_come(Errand *errand)
{
    Hall *hall = errand->communicator->hall;
    if (hall && !errand->turn)
        errand->turn = hall_bring(hall, (uint64_t)errand->color << 32 | (uint32_t)errand->key);
    return !hall || hall_has_all_brought(hall, errand->turn);
}

static void make_child(const Errand *errand, int size, int rank)
{
    ncclComm_t parent = errand->communicator;
    uint64_t identity = (parent->identity + ++parent->children) * 0x9e3779b97f4a7c15 + errand->color;
    if (errand->color != NCCL_SPLIT_NOCOLOR && communicator_new(errand->child, identity, size, rank, parent->blocking))
        unmodelled("a child communicator that cannot be made");
}

static bool child_is_joined(Errand *errand)
{
    return !*errand->child || !(*errand->child)->hall || hall_is_full((*errand->child)->hall);
}

static bool split(Errand *errand)
{
    ncclComm_t parent = errand->communicator;
    if (!parent->hall && parent->size > 1)
        unmodelled("a split by a rank that is alone");
    if (!all_have_come(errand))
        return false;
    int size = !parent->hall, rank = 0;
    for (int other = 0; parent->hall && other < parent->size; other++) {
        uint64_t brought = hall_brought_by(parent->hall, errand->turn, other);
        if ((int)(brought >> 32) != errand->color)
            continue;
        size++;
        rank += (int)brought < errand->key || ((int)brought == errand->key && other < parent->rank);
    }
    make_child(errand, size, rank);
    errand->advance = child_is_joined;
    return false;
}

static bool shrink(Errand *errand)
{
    ncclComm_t parent = errand->communicator;
    make_child(errand, parent->size - __builtin_popcountll(errand->excluded),
               parent->rank - __builtin_popcountll(errand->excluded & ((1ull << parent->rank) - 1)));
    errand->advance = child_is_joined;
    return false;
}

static void *see_through(void *errand)
{
    driver()->cuCtxSetCurrent(((Errand *)errand)->communicator->context);
    while (!((Errand *)errand)->advance(errand))
        usleep(POLL_MICROSECONDS);
    free(errand);
    return NULL;
}

/* If the parent does not block, the call succeeds at once, and a thread of NCCL's gives the child later. */
static ncclResult_t derive(Errand errand)
{
    pthread_t thread;
    *errand.child = NULL;
    if (errand.communicator->blocking || group_depth)
        return run_errand(errand);
    return pthread_create(&thread, NULL, see_through, duplicate(&errand, sizeof errand)) || pthread_detach(thread)
               ? ncclSystemError
               : ncclSuccess;
}

ncclResult_t ncclCommSplit(ncclComm_t parent, int color, int key, ncclComm_t *child, ncclConfig_t *config)
{
    return derive((Errand){.advance = split, .communicator = parent, .child = child, .color = color, .key = key});
}

ncclResult_t ncclCommShrink(ncclComm_t parent, int *ranks, int count, ncclComm_t *child, ncclConfig_t *config,
                            int flags)
{
    Errand errand = {.advance = shrink, .communicator = parent, .child = child};
    for (int i = 0; i < count; i++)
        errand.excluded |= 1ull << ranks[i];
    return derive(errand);
}
