/* The shim knows no steps, and a healthy start-up can record thousands of graphs. So recordings are weighed by how
 * little they look like start-up, and the hint comes when enough weight has built up without the rate slowing. */
#include "hint.h"

#include "base/settings.h"
#include "thresholds.h"
#include "trace/recorder.h"
#include "trace/writer.h"

#include <stdio.h>
#include <string.h>

static struct {
    bool launched;    /* since the last recording */
    uint64_t updates; /* likewise */
    uint64_t signs_of_work, signs_at_last_recording;
    uint32_t first_thread, last_thread;
    uint64_t weight, launches_at_start, launches_at_half;
    uint64_t printed_at;
} hint;

void hint_note_launch(uint64_t recording, uint64_t launches_of_recording, uint32_t thread)
{
    if (!hint.first_thread)
        hint.first_thread = hint.last_thread = thread;
    /* Backward passes run on another thread, so a return to the first one is a new training step. */
    bool new_step = hint.last_thread != thread && hint.first_thread == thread;
    bool older_graph_again = recording != totals.recordings && launches_of_recording > 1;
    hint.signs_of_work += new_step || older_graph_again || launches_of_recording >= HINT_REPLAYS_OF_WORK;
    hint.last_thread = thread;
    hint.launched = true;
}

void hint_note_destroy(void)
{
    hint.signs_of_work++;
}

void hint_note_update(void)
{
    hint.updates++;
}

uint64_t hint_signs_of_work(void)
{
    return hint.signs_of_work;
}

bool hint_after_recording(bool body_seen_before)
{
    bool excused = hint.updates >= HINT_UPDATES_THAT_EXCUSE;
    hint.updates = 0;
    if (hint.printed_at || !hint.launched || excused)
        return false;
    if (!hint.weight)
        hint.launches_at_start = totals.launches;
    if (hint.weight < HINT_WEIGHT / 2)
        hint.launches_at_half = totals.launches;
    bool at_work = hint.signs_of_work != hint.signs_at_last_recording;
    hint.weight += !body_seen_before ? HINT_WEIGHT_OF_NEW_GRAPH
                   : at_work         ? HINT_WEIGHT_OF_REPEAT_AT_WORK
                                     : HINT_WEIGHT_OF_REPEAT;
    hint.launched = false;
    hint.signs_at_last_recording = hint.signs_of_work;
    if (hint.weight < HINT_WEIGHT)
        return false;
    hint.weight = 0;
    if (totals.launches - hint.launches_at_half <= HINT_SLOWING * (hint.launches_at_half - hint.launches_at_start))
        hint.printed_at = totals.recordings;
    return hint.printed_at;
}

void hint_say(const char *symptom, const char *command)
{
    char who[32] = "";
    if (launcher_rank() >= 0)
        snprintf(who, sizeof who, "rank %ld: ", launcher_rank());
    int folder_length = (int)(strrchr(trace.path, '/') - trace.path);
    const char *quote = strpbrk(trace.path, " \t\"$&()*;<>?[]`|") ? "'" : "";
    say("%s%s. To see why, run: graphwatch %s %s%.*s%s", who, symptom, command, quote, folder_length, trace.path,
        quote);
}

void hint_print(void)
{
    char symptom[96];
    snprintf(symptom, sizeof symptom, "CUDA graph recording is not dying down (%lu recordings so far)",
             hint.printed_at);
    hint_say(symptom, "check");
}
