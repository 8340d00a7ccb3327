#include "asking.h"

#include "base/hot_path.h"
#include "base/settings.h"
#include "collector.h"
#include "compiler.h"
#include "device/open_captures.h"
#include "python/python_api.h"
#include "sampler.h"
#include "trace/own_thread.h"
#include "trace/recorder.h"
#include "walk.h"

#include <time.h>
#include <unistd.h>

#define LOAD(variable) __atomic_load_n(&(variable), __ATOMIC_ACQUIRE)
#define STORE(variable, value) __atomic_store_n(&(variable), value, __ATOMIC_RELEASE)

/* After a walk, the next of its kind waits this many times as long as that took. The factor grows by half with each, so
 * a short run gets several walks, and all kinds together take less than a thousandth of a long one. */
enum { FIRST_PAUSE_FACTOR = 16, LAST_PAUSE_FACTOR = 8000 };
/* Work asks for a walk whenever it has grown by this share, or has gone on for this long. */
enum { WORK_SHARE = 8, LONGEST_UNSEEN_US = 60000000 };
/* A server's start-up does more work than its first minutes, so each doubling of the replays asks too. The
 * first of those do not wait, or a short test of a graph would get none. */
enum { FIRST_REPLAYS = 3, PROMPT_REPLAYS = 48 };
enum { FEW_RECORDINGS = 16, MOST_PASSED_OVER = 4 };
enum { BLOCKED_US = 200000, FIRST_IDLE_US = 500000, LONGEST_IDLE_GAP_US = 30000000 };

struct pace {
    uint64_t not_before, factor;
};

static bool is_on HOT_DATA, awaits_launch HOT_DATA;
static pid_t owner;
/* Under the recorder's lock */
static struct pace paces[WALK_REASONS], library_pace;
static uint64_t next_work, next_replays = FIRST_REPLAYS, last_walk, asked_at;
static unsigned wanted;
/* Without it */
static const char *thread_of_collectives;
static unsigned due; /* a bit for each reason whose walk has been asked for */
static bool is_queued, is_helping, is_sampling, is_closing, wants_whereabouts, main_is_blocked;
static bool hears_of_exit;

static void pause_after(struct pace *pace, uint64_t microseconds)
{
    pace->factor = pace->factor ? pace->factor * 3 / 2 : FIRST_PAUSE_FACTOR;
    pace->factor = pace->factor < LAST_PAUSE_FACTOR ? pace->factor : LAST_PAUSE_FACTOR;
    pace->not_before = recorder_now() + pace->factor * microseconds;
}

static void walk_if_due(void)
{
    unsigned reasons = LOAD(due);
    if (!reasons || !recorder_enter())
        return;
    enum walk_reason reason = 31 - __builtin_clz(reasons);
    bool is_barred = any_capture_is_open();
    bool in_libraries = reason >= WALK_FOR_FAILURE || recorder_now() >= library_pace.not_before;
    wanted |= is_barred ? reasons : 0;
    STORE(due, 0);
    recorder_leave();
    if (is_barred)
        return;
    struct walk_cost cost = walk_and_write(reason, in_libraries);
    if (!recorder_enter())
        return;
    /* To see a buffer change under one replay, it takes walks after two launches in a row. */
    static bool is_first_of_pair;
    unsigned exempt = totals.launches < PROMPT_REPLAYS ? 1u << WALK_FOR_REPLAYS : 0;
    if (reasons & 1u << WALK_FOR_STAGING && (is_first_of_pair = !is_first_of_pair))
        exempt |= 1u << WALK_FOR_STAGING;
    for (enum walk_reason served = 0; served < WALK_REASONS; served++)
        if (reasons & ~exempt & 1u << served)
            pause_after(&paces[served],
                        cost.microseconds - (served < WALK_FOR_FAILURE ? cost.of_which_in_libraries : 0));
    if (in_libraries && reason < WALK_FOR_FAILURE)
        pause_after(&library_pace, cost.of_which_in_libraries);
    last_walk = recorder_now();
    recorder_leave();
}

/* The shim's thread must not ask for the GIL of an interpreter that is being taken apart. */
static void wait_for_helper(void)
{
    __atomic_store_n(&is_closing, true, __ATOMIC_SEQ_CST);
    while (__atomic_load_n(&is_helping, __ATOMIC_SEQ_CST) || __atomic_load_n(&is_sampling, __ATOMIC_SEQ_CST)) {
        void *thread = py.PyEval_SaveThread();
        nanosleep(&(struct timespec){.tv_nsec = 100000}, NULL);
        py.PyEval_RestoreThread(thread);
    }
}

static py_object *at_exit(py_object *self, py_object *unused)
{
    (void)self, (void)unused;
    if (getpid() == LOAD(owner)) /* a fork leaves the thread behind */
        wait_for_helper();
    if (recorder_is_on()) {
        write_exception();
        walk_and_write(WALK_FOR_EXIT, true);
    }
    return py_none();
}

/* To import the module would run Python code. PyTorch has imported it. */
static void listen_for_exit(void)
{
    static const struct py_method definition = {"graphwatch_at_exit", at_exit, TAKES_NO_ARGUMENTS, NULL};
    py_object *add = hears_of_exit ? NULL : py_global("atexit", "register");
    if (!add || py_type(add) != py.PyCFunction_Type)
        return;
    py_object *function = py.PyCFunction_NewEx(&definition, NULL, NULL);
    py_object *result = function ? py.PyObject_CallFunctionObjArgs(add, function, NULL) : NULL;
    if (!result)
        py.PyErr_Clear();
    STORE(hears_of_exit, result != NULL);
    py.Py_DecRef(result);
    py.Py_DecRef(function);
}

static void set_callbacks(void)
{
    int was_collecting = py.PyGC_Disable();
    listen_for_exit();
    collector_listen();
    compiler_listen();
    if (was_collecting)
        py.PyGC_Enable();
}

static int answer_in_main_thread(void *unused)
{
    (void)unused;
    int kept_error = errno;
    STORE(is_queued, false);
    STORE(main_is_blocked, false);
    if (recorder_is_on() && !LOAD(is_closing) && py.Py_IsInitialized()) {
        set_callbacks();
        walk_if_due();
    }
    errno = kept_error;
    return 0;
}

static void *answer_in_own_thread(void *unused)
{
    if (!__atomic_load_n(&is_closing, __ATOMIC_SEQ_CST) && py.Py_IsInitialized()) {
        int state = py.PyGILState_Ensure();
        set_callbacks();
        if (__atomic_exchange_n(&wants_whereabouts, false, __ATOMIC_ACQ_REL))
            write_whereabouts(LOAD(thread_of_collectives));
        walk_if_due();
        py.PyGILState_Release(state);
    }
    __atomic_store_n(&is_helping, false, __ATOMIC_SEQ_CST);
    return unused;
}

static void start_helper(void)
{
    if (!__atomic_exchange_n(&is_helping, true, __ATOMIC_SEQ_CST) && !own_thread_start(answer_in_own_thread))
        __atomic_store_n(&is_helping, false, __ATOMIC_SEQ_CST);
}

/* The collector is off, since it would run finalizers on this thread. */
static void take_sample(void)
{
    __atomic_store_n(&is_sampling, true, __ATOMIC_SEQ_CST);
    if (LOAD(hears_of_exit) && !__atomic_load_n(&is_closing, __ATOMIC_SEQ_CST) && py.Py_IsInitialized()) {
        int state = py.PyGILState_Ensure(), was_collecting = py.PyGC_Disable();
        write_idle_sample(LOAD(thread_of_collectives));
        compiler_listen();
        compiler_write_news();
        if (was_collecting)
            py.PyGC_Enable();
        py.PyGILState_Release(state);
    }
    __atomic_store_n(&is_sampling, false, __ATOMIC_SEQ_CST);
}

static void queue_for_main_thread(void)
{
    if (LOAD(is_closing) || !py.Py_IsInitialized() || __atomic_exchange_n(&is_queued, true, __ATOMIC_ACQ_REL))
        return;
    asked_at = recorder_quick_now();
    if (py.Py_AddPendingCall(answer_in_main_thread, NULL))
        STORE(is_queued, false);
}

void names_start(uint64_t (*work_so_far)(void))
{
    if (!settings_want_names() || !python_api_prepare() || !recorder_enter())
        return;
    STORE(owner, getpid());
    STORE(is_on, true);
    queue_for_main_thread();
    recorder_leave();
    sampler_start(work_so_far, take_sample);
}

static void ask_for_what_is_wanted(uint64_t now)
{
    unsigned ripe = 0;
    for (enum walk_reason reason = 0; reason < WALK_REASONS; reason++)
        ripe |= now >= paces[reason].not_before ? wanted & 1u << reason : 0;
    if (ripe && !any_capture_is_open()) {
        wanted &= ~ripe;
        STORE(due, due | ripe);
        queue_for_main_thread();
    }
    if (due && LOAD(is_queued) && now > asked_at + BLOCKED_US)
        STORE(main_is_blocked, true);
}

/* A recording's inputs may be gone by the time that a pause ends, or that the main thread is back from a backward pass.
 * In a loop, the first recording after each pause would be the same one of its step. */
static bool is_time_to_name_inputs(uint64_t now)
{
    static bool main_records;
    static unsigned walks, passed_over;
    bool is_main = recorder_thread() == (uint32_t)LOAD(owner);
    main_records |= is_main;
    if (now < paces[WALK_FOR_RECORDING].not_before || !python_stack_hash() || is_main != main_records ||
        (totals.recordings > FEW_RECORDINGS && passed_over++ < walks % MOST_PASSED_OVER))
        return false;
    walks++;
    passed_over = 0;
    return true;
}

void names_want(enum walk_reason reason)
{
    if (!LOAD(is_on))
        return;
    uint64_t now = recorder_quick_now();
    wanted |= 1u << (reason == WALK_FOR_RECORDING && !is_time_to_name_inputs(now) ? WALK_FOR_WORK : reason);
    ask_for_what_is_wanted(now);
}

static bool have_replays_doubled(uint64_t now)
{
    return totals.launches >= next_replays && now >= paces[WALK_FOR_REPLAYS].not_before;
}

void names_note_work(unsigned beside_the_totals)
{
    static uint64_t other_work;
    if (!LOAD(is_on))
        return;
    uint64_t work = recorder_work_clock() + (other_work += beside_the_totals), now = recorder_quick_now();
    if (work >= next_work || now > last_walk + LONGEST_UNSEEN_US) {
        next_work = work + work / WORK_SHARE + 1;
        wanted |= 1u << WALK_FOR_WORK;
    }
    if (have_replays_doubled(now) != awaits_launch)
        STORE(awaits_launch, !awaits_launch);
    if (wanted || due)
        ask_for_what_is_wanted(now);
}

bool names_note_launch(bool copies_from_pinned)
{
    if (!LOAD(is_on))
        return false;
    uint64_t now = recorder_quick_now();
    if (copies_from_pinned && now >= paces[WALK_FOR_STAGING].not_before)
        wanted |= 1u << WALK_FOR_STAGING;
    if (have_replays_doubled(now)) {
        next_replays = 2 * totals.launches;
        wanted |= 1u << WALK_FOR_REPLAYS;
    }
    names_note_work(0);
    return copies_from_pinned || totals.launches < PROMPT_REPLAYS;
}

bool names_await_launch(void)
{
    return LOAD(awaits_launch);
}

void names_note_collective(void)
{
    if (LOAD(is_on) && python_this_thread() != LOAD(thread_of_collectives) && python_stack_hash())
        STORE(thread_of_collectives, python_this_thread());
}

/* A main thread that is busy in one long call, such as a backward pass, will answer in the end, and at a better moment.
 * One that has never answered still does so before it runs the exit handlers, so the shim will hear of the exit. */
void names_help_if_blocked(void)
{
    if (LIKELY(!LOAD(main_is_blocked)) || !python_stack_hash() || recorder_thread() == (uint32_t)getpid())
        return;
    STORE(main_is_blocked, false);
    start_helper();
}

void names_note_heartbeat(void)
{
    static uint64_t work, idle_since, next_look;
    if (!LOAD(is_on) || !recorder_enter())
        return;
    uint64_t now = recorder_now(), work_now = recorder_work_clock();
    recorder_leave();
    if (work_now != work || !idle_since) {
        work = work_now;
        idle_since = now;
        next_look = now + FIRST_IDLE_US;
    } else if (now >= next_look) {
        next_look = now + (now - idle_since < LONGEST_IDLE_GAP_US ? now - idle_since : LONGEST_IDLE_GAP_US);
        STORE(wants_whereabouts, true);
        if (LOAD(hears_of_exit))
            start_helper();
    }
}
