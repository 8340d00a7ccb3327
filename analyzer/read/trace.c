#include "trace.h"

void trace_note_damage(struct trace *trace, const char *damage)
{
    if (!trace->damage)
        trace->damage = damage;
}

const char *trace_ending(const struct trace *trace)
{
    return trace->header.ending == ENDING_EXIT ? "exit" : trace->running ? "running" : "killed";
}

const char *name_ending(const struct trace *trace)
{
    return trace->header.ending == ENDING_EXIT ? format("exit %u", trace->header.exit_status) : trace_ending(trace);
}

void trace_close(struct trace *trace)
{
    RELEASE(&trace->chunks);
    RELEASE(&trace->queued);
}
