#include "sampler.h"

#include "trace/own_thread.h"
#include "trace/recorder.h"

#include <sys/prctl.h>
#include <time.h>

enum { PAUSE_US = 100000, QUIET_US = 300 };
/* Later looks come ten times as seldom, and those in one long silence ever more so. */
enum { EAGER_LOOKS = 600, LATER_FACTOR = 10, LOOKS_IN_A_SILENCE = 16 };

static uint64_t (*work_so_far)(void);
static void (*ask_where)(void);

static void nap(uint64_t microseconds)
{
    nanosleep(&(struct timespec){(time_t)(microseconds / 1000000), (long)(microseconds % 1000000 * 1000)}, NULL);
}

/* An even pause could keep landing on the same part of every step. */
static void *look(void *unused)
{
    prctl(PR_SET_NAME, "graphwatch");
    for (uint64_t looks = 0, silent_looks = 0, last_work = 0; recorder_is_on(); looks++) {
        nap((PAUSE_US / 2 + mix(1, looks) % PAUSE_US) * (looks < EAGER_LOOKS ? 1 : LATER_FACTOR));
        uint64_t work = work_so_far();
        silent_looks = work == last_work ? silent_looks + 1 : 0;
        last_work = work;
        if (silent_looks >= LOOKS_IN_A_SILENCE && silent_looks & (silent_looks - 1))
            continue;
        nap(QUIET_US);
        if (work_so_far() == work)
            ask_where();
    }
    return unused;
}

void sampler_start(uint64_t (*work)(void), void (*ask)(void))
{
    work_so_far = work;
    ask_where = ask;
    own_thread_start(look);
}
