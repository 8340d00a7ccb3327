/* The shim knows no steps, and a healthy start-up can record thousands of graphs. So recordings are weighed by how
 * little they look like start-up, and the hint comes when enough weight has built up without the rate slowing. */
#include "hint.h"

#include "base/settings.h"
#include "trace/recorder.h"
#include "trace/writer.h"

#include <stdio.h>
#include <string.h>

enum {
    ENOUGH_WEIGHT = 2400,
    WEIGHT_OF_REPEAT_AT_WORK = 100, /* a known body again, though the program has been getting on with its work */
    WEIGHT_OF_NEW_BODY = 10,        /* perhaps a bucket */
    WEIGHT_OF_REPEAT = 1,           /* perhaps the next layer */
    REPLAYS_BEYOND_WARM_UP = 12,
    UPDATES_THAT_EXCUSE = 10, /* the recording that follows, since the driver refuses some updates */
    SLOWING = 3,              /* how many times as many launches the second half of the weight may take as the first */
};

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
    hint.signs_of_work += new_step || older_graph_again || launches_of_recording >= REPLAYS_BEYOND_WARM_UP;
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
    bool excused = hint.updates >= UPDATES_THAT_EXCUSE;
    hint.updates = 0;
    if (hint.printed_at || !hint.launched || excused)
        return false;
    if (!hint.weight)
        hint.launches_at_start = totals.launches;
    if (hint.weight < ENOUGH_WEIGHT / 2)
        hint.launches_at_half = totals.launches;
    bool at_work = hint.signs_of_work != hint.signs_at_last_recording;
    hint.weight += !body_seen_before ? WEIGHT_OF_NEW_BODY : at_work ? WEIGHT_OF_REPEAT_AT_WORK : WEIGHT_OF_REPEAT;
    hint.launched = false;
    hint.signs_at_last_recording = hint.signs_of_work;
    if (hint.weight < ENOUGH_WEIGHT)
        return false;
    hint.weight = 0;
    if (totals.launches - hint.launches_at_half <= SLOWING * (hint.launches_at_half - hint.launches_at_start))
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
