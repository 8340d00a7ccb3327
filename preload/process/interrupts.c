#include "interrupts.h"

#include "trace/job_signals.h"
#include "trace/writer.h"

static bool is_unwritten;

static bool note(const siginfo_t *info)
{
    (void)info;
    __atomic_store_n(&is_unwritten, true, __ATOMIC_RELAXED);
    recorder_announce_news();
    return false;
}

void interrupts_watch(void)
{
    static const struct signal_watch watch = {SIGINT, .needs_jobs_handler = true, .takes = note};
    job_signals_watch(&watch);
}

void interrupts_write(void)
{
    if (__atomic_exchange_n(&is_unwritten, false, __ATOMIC_RELAXED))
        EMIT(interrupt, .signal = SIGINT);
}
