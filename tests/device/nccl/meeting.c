#include "meeting.h"

#include "support.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

/* Signatures are compared only while ranks are fewer turns apart than this. */
enum { TURNS_REMEMBERED = 4096, TURN_BITS = 24 };
/* A root that gets further ahead than this writes over what it sent. */
enum { PARCELS = 256 };

/* The file is sparse, and all zeros is its first state. */
typedef struct {
    _Atomic uint64_t turns[MOST_RANKS], first_spoiled;
    _Atomic uint64_t signatures[TURNS_REMEMBERED]; /* each over the low bits of its turn */
} Table;

typedef struct {
    atomic_int processes[MOST_RANKS];
    _Atomic uint64_t bringing_turns[MOST_RANKS], brought[2][MOST_RANKS];
    char parcels[PARCELS][LARGEST_PARCEL];
    Table all, pairs[]; /* by sender, then by receiver */
} Shared;

typedef struct {
    Hall *hall;
    Table *table;
    int own, parties, peer; /* the peer is -1 if all ranks sit there */
} Seat;

struct Hall {
    Shared *shared;
    char name[64];
    int size, rank;
    uint64_t parcels;
    const atomic_bool *aborted;
    Seat seats[1 + 2 * MOST_RANKS];
};

Hall *hall_enter(uint64_t identity, int size, int rank, const atomic_bool *aborted)
{
    if (size > MOST_RANKS)
        unmodelled("a meeting of more than 64 ranks");
    Hall *hall = duplicate(&(Hall){.size = size, .rank = rank, .aborted = aborted}, sizeof *hall);
    size_t bytes = sizeof(Shared) + (size_t)size * size * sizeof(Table);
    snprintf(hall->name, sizeof hall->name, "/stand-in-nccl-%016lx", identity);
    int descriptor = shm_open(hall->name, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (descriptor < 0 || ftruncate(descriptor, (off_t)bytes) ||
        (hall->shared = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0)) == MAP_FAILED)
        unmodelled("a machine without shared memory");
    close(descriptor);
    hall->shared->processes[rank] = getpid();
    hall->seats[0] = (Seat){hall, &hall->shared->all, rank, size, -1};
    for (int peer = 0; peer < size; peer++) {
        hall->seats[1 + 2 * peer] = (Seat){hall, &hall->shared->pairs[peer * size + rank], 1, 2, peer};
        hall->seats[2 + 2 * peer] = (Seat){hall, &hall->shared->pairs[rank * size + peer], 0, 2, peer};
    }
    return hall;
}

bool hall_is_full(Hall *hall)
{
    for (int rank = 0; rank < hall->size; rank++)
        if (!hall->shared->processes[rank])
            return *hall->aborted;
    shm_unlink(hall->name);
    return true;
}

static bool is_over(void *subject, uint64_t turn)
{
    const Seat *seat = subject;
    if (*seat->hall->aborted)
        return true;
    for (int party = 0; party < seat->parties; party++)
        if (seat->table->turns[party] < turn)
            return false;
    return !seat->table->first_spoiled || turn < seat->table->first_spoiled;
}

static Awaited take_turn(Seat *seat, uint64_t signature)
{
    Table *table = seat->table;
    uint64_t turn = table->turns[seat->own] + 1, mask = (1 << TURN_BITS) - 1, none = 0;
    uint64_t own = signature << TURN_BITS | (turn & mask), found = table->signatures[turn % TURNS_REMEMBERED];
    while ((found & mask) < (turn & mask) &&
           !atomic_compare_exchange_weak(&table->signatures[turn % TURNS_REMEMBERED], &found, own)) {
    }
    if ((found & mask) == (turn & mask) && found != own)
        atomic_compare_exchange_strong(&table->first_spoiled, &none, turn);
    table->turns[seat->own] = turn;
    return (Awaited){is_over, seat, turn};
}

Awaited hall_meet_all(Hall *hall, uint64_t signature)
{
    return take_turn(&hall->seats[0], signature);
}

Awaited hall_meet_peer(Hall *hall, int peer, bool sends, uint64_t signature)
{
    return take_turn(&hall->seats[1 + 2 * peer + sends], signature);
}

void *hall_next_parcel(Hall *hall)
{
    return hall->shared->parcels[hall->parcels++ % PARCELS];
}

bool hall_is_quiet(Hall *hall)
{
    for (Seat *seat = hall->seats; seat <= &hall->seats[2 * (size_t)hall->size]; seat++)
        if (!is_over(seat, seat->table->turns[seat->own]))
            return false;
    return true;
}

bool hall_is_deserted(Hall *hall)
{
    for (Seat *seat = hall->seats; !*hall->aborted && seat <= &hall->seats[2 * (size_t)hall->size]; seat++) {
        for (int party = 0; party < seat->parties; party++) {
            int process = hall->shared->processes[seat->peer < 0 ? party : seat->peer];
            if (process && seat->table->turns[party] < seat->table->turns[seat->own] && kill(process, 0) &&
                errno == ESRCH && seat->table->turns[party] < seat->table->turns[seat->own])
                return true;
        }
    }
    return false;
}

/* No rank can be more than one turn ahead, so two places for each are enough. */
uint64_t hall_bring(Hall *hall, uint64_t number)
{
    uint64_t turn = hall->shared->bringing_turns[hall->rank] + 1;
    hall->shared->brought[turn % 2][hall->rank] = number;
    hall->shared->bringing_turns[hall->rank] = turn;
    return turn;
}

bool hall_has_all_brought(Hall *hall, uint64_t turn)
{
    for (int rank = 0; rank < hall->size; rank++)
        if (hall->shared->bringing_turns[rank] < turn)
            return false;
    return true;
}

uint64_t hall_brought_by(Hall *hall, uint64_t turn, int rank)
{
    return hall->shared->brought[turn % 2][rank];
}
