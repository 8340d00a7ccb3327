/* Time is logical, so that a seed gives the same run on any machine: it moves when the host submits, polls or waits.
 * Without SIM_LAG, work is finished as soon as it is queued. */
#include "stream.h"

/* Polling an idle host's work therefore answers "not ready" between four and eight times. */
enum { LEAST_LAG = 64, LAG_SPREAD = 64, POLL_TICKS = 16, MOST_SUBMIT_TICKS = 8 };

static bool lagging;
static uint64_t seed;
static _Atomic Tick now = 1;

void timeline_start(void)
{
    const unsigned long long unset = ~0ull;
    seed = setting("SIM_LAG", unset);
    lagging = seed != unset;
}

/* SplitMix64. */
static uint64_t next_random(void)
{
    uint64_t value = seed += 0x9e3779b97f4a7c15;
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
    value = (value ^ value >> 27) * 0x94d049bb133111eb;
    return value ^ value >> 31;
}

void timeline_submit(CUstream stream)
{
    if (!lagging)
        return;
    LOCKED();
    now += next_random() % MOST_SUBMIT_TICKS;
    stream_delay(stream, now + LEAST_LAG + next_random() % LAG_SPREAD);
}

void timeline_schedule_fault(CUstream stream)
{
    if (!stream->context->fault_at)
        stream->context->fault_at = lagging ? stream->busy_until : now;
}

CUresult timeline_wait(CUcontext context, Tick finish)
{
    if (finish > now)
        now = finish;
    if (context->fault_at && context->fault_at <= now && !context->sticky_error)
        context->sticky_error = fail(CUDA_ERROR_ILLEGAL_ADDRESS, "A kernel accessed memory that is not mapped");
    return context->sticky_error;
}

CUresult timeline_poll(CUcontext context, Tick finish)
{
    TRY(timeline_wait(context, now));
    if (finish <= now)
        return CUDA_SUCCESS;
    now += POLL_TICKS;
    return CUDA_ERROR_NOT_READY;
}
