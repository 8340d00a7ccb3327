#include "perfetto.h"

#include "analysis/loops.h"
#include "analysis/phase_text.h"
#include "load/second_pass.h"
#include "model/graphs/compare.h"
#include "model/nccl/nccl_names.h"
#include "output/text/outcome.h"
#include "perfetto_ranges.h"
#include "timeline/markers.h"
#include "timeline/memory_series.h"
#include "timeline/step_clock.h"

#include <inttypes.h>

enum { MEMORY_LEVELS_IN_ALL = 1 << 20, MOST_MEMORY_LEVELS = 1 << 16, LEAST_MEMORY_LEVELS = 1 << 10 };
/* Above any pid that Linux gives out. */
enum { FIRST_SPARE_PID = 1 << 23 };

/* A name that many events share. */
struct name {
    uint64_t key;
    const char *text;
    UT_hash_handle hh;
};

/* CUPTI numbers launches in order, and reports them a little later. */
enum { LAUNCHES_IN_FLIGHT = 1 << 16 };
struct timed_launch {
    uint64_t correlation, recording;
};

struct exporter {
    struct perfetto *trace;
    const struct process *process;
    uint64_t start; /* of the process, on the job's clock */
    struct {
        uint64_t process, activity, steps, replays, collectives;
    } tracks;
    struct step_clock clock;
    struct markers markers;
    series_list memory;
    struct range_tracks ranges;
    struct perfetto_rows on_gpu;
    uint64_t last_launched;
    struct timed_launch *timed;
    struct name *sites, *groups;
};

static const char *site_name(struct exporter *exporter, struct site site)
{
    struct name *name = TABLE_ENSURE(exporter->sites, (uint64_t)site.stack << 32 | site.context);
    return name->text = name->text ?: place_name(place_of_site(exporter->process, site));
}

static const char *group_name(struct exporter *exporter, const struct group *group)
{
    struct name *name = TABLE_ENSURE(exporter->groups, group->number);
    if (!name->text)
        name->text = format("group %" PRIu64 ", %s", group->number,
                            place_name(place_of_recording(exporter->process, group->recordings.items[0])));
    return name->text;
}

static void write_step(struct exporter *exporter, struct step_clock step)
{
    if (!step.step)
        return;
    char name[32];
    snprintf(name, sizeof name, "step %" PRIu64, step.step);
    perfetto_open(exporter->trace, exporter->tracks.steps, EVENT_SLICE_BEGIN, exporter->start + step.began, name);
    perfetto_close(exporter->trace);
    perfetto_end_slice(exporter->trace, exporter->tracks.steps, exporter->start + step.ended);
}

static const char *graph_name(struct exporter *exporter, uint64_t id)
{
    const struct recording *recording = history_find(&exporter->process->history, id);
    return recording ? group_name(exporter, recording->group) : "unknown graph";
}

static void write_gpu_run(struct exporter *exporter, const struct record_gpu_run *run)
{
    const struct timed_launch *launch = &exporter->timed[run->correlation % LAUNCHES_IN_FLIGHT];
    uint64_t id = launch->correlation == run->correlation ? launch->recording : 0;
    uint64_t begin = exporter->start + run->start / 1000, length = run->nanoseconds / 1000;
    uint64_t track = perfetto_row(exporter->trace, &exporter->on_gpu, begin, length);
    perfetto_open(exporter->trace, track, EVENT_SLICE_BEGIN, begin, graph_name(exporter, id));
    perfetto_close(exporter->trace);
    perfetto_end_slice(exporter->trace, track, begin + length);
}

static void write_replay(struct exporter *exporter, uint64_t time, uint64_t id)
{
    exporter->last_launched = id;
    perfetto_open(exporter->trace, exporter->tracks.replays, EVENT_INSTANT, exporter->start + time,
                  graph_name(exporter, id));
    perfetto_number(exporter->trace, "recording", id);
    perfetto_close(exporter->trace);
}

static void write_collective(struct exporter *exporter, const struct loader *loader,
                             const struct record_collective *collective)
{
    struct perfetto *trace = exporter->trace;
    const char *call = string_of(loader->symbols, collective->call);
    perfetto_open(trace, exporter->tracks.collectives, EVENT_INSTANT, exporter->start + loader->time, call);
    perfetto_text(trace, "type", nccl_type_name(collective->type));
    perfetto_number(trace, "count", collective->count);
    perfetto_number(trace, "bytes", collective_bytes(collective));
    perfetto_text(trace, "operation", nccl_operation_name(call, collective->operation));
    if (contains_any(call, (const char *[]){"Send", "Recv", NULL}))
        perfetto_number(trace, "peer", collective->peer);
    perfetto_text(trace, "captured", collective->capture ? "yes: it runs at each replay" : NULL);
    perfetto_text(trace, "site", site_name(exporter, loader_site(loader, collective->stack)));
    perfetto_close(trace);
}

static void after_record(void *state, const struct loader *loader, const struct record *record)
{
    struct exporter *exporter = state;
    write_step(exporter, step_clock_follow(&exporter->clock, loader));
    memory_series_follow(&exporter->memory, loader, record);
    markers_follow(&exporter->markers, loader);
    range_tracks_follow(&exporter->ranges, loader, record);
    if (record->tag == TAG_launch)
        write_replay(exporter, loader->time, record->launch.recording);
    else if (record->tag == TAG_collective)
        write_collective(exporter, loader, &record->collective);
    else if (record->tag == TAG_gpu_launch)
        exporter->timed[record->gpu_launch.correlation % LAUNCHES_IN_FLIGHT] =
            (struct timed_launch){record->gpu_launch.correlation, exporter->last_launched};
    else if (record->tag == TAG_gpu_run)
        write_gpu_run(exporter, &record->gpu_run);
}

static void write_recording(struct exporter *exporter, uint64_t track, const struct recording *recording)
{
    struct perfetto *trace = exporter->trace;
    perfetto_open(trace, track, EVENT_SLICE_BEGIN, exporter->start + recording->time,
                  group_name(exporter, recording->group));
    perfetto_number(trace, "recording", recording->id);
    perfetto_number(trace, "step", recording->step);
    if (recording->body)
        perfetto_number(trace, "nodes", recording->body->nodes.count);
    perfetto_number(trace, "replays", recording->launches);
    if (recording->compared_with)
        perfetto_number(trace, "compared_with", recording->compared_with->id);
    perfetto_text(trace, "difference", describe_difference(recording));
    perfetto_close(trace);
    perfetto_end_slice(trace, track, exporter->start + recording->time + recording->cost);
}

static void write_recordings(struct exporter *exporter)
{
    struct perfetto_rows rows = {.parent = exporter->tracks.activity, .name = "recordings"};
    FOR_EACH(entry, &exporter->process->history.recordings) {
        const struct recording *recording = *entry;
        write_recording(exporter, perfetto_row(exporter->trace, &rows, recording->time, recording->cost), recording);
    }
    RELEASE(&rows.list);
}

static void write_phases(struct exporter *exporter)
{
    const struct process *process = exporter->process;
    uint64_t track =
        process->phases.spans.count > 1 ? perfetto_track(exporter->trace, exporter->tracks.activity, "phases") : 0;
    for (size_t i = 0; track && i < process->phases.spans.count; i++) {
        const struct phase_span *span = &process->phases.spans.items[i];
        perfetto_open(exporter->trace, track, EVENT_SLICE_BEGIN, exporter->start + span->began,
                      name_phase(process, span->phase));
        perfetto_close(exporter->trace);
        perfetto_end_slice(exporter->trace, track, exporter->start + span->ended);
    }
}

static void write_markers(struct exporter *exporter)
{
    struct perfetto *trace = exporter->trace;
    uint64_t track = exporter->markers.list.count ? perfetto_track(trace, exporter->tracks.activity, "faults") : 0;
    FOR_EACH(marker, &exporter->markers.list) {
        perfetto_open(trace, track, EVENT_INSTANT, exporter->start + marker->time, marker->name);
        perfetto_text(trace, "what", marker->text);
        perfetto_text(trace, "site", marker->site.stack ? site_name(exporter, marker->site) : NULL);
        perfetto_close(trace);
    }
}

static void write_memory(struct exporter *exporter, const struct memory_series *series)
{
    struct perfetto *trace = exporter->trace;
    uint64_t parent =
        perfetto_track(trace, exporter->tracks.process, format("memory of device %" PRIu64, series->device));
    for (enum part part = 0; part < PART_COUNT; part++) {
        if (!series_has_part(series, part))
            continue;
        uint64_t track = perfetto_byte_counter(trace, parent, part_name(&exporter->process->ledger, part));
        FOR_EACH(level, &series->levels) {
            if (level == series->levels.items || level[-1].parts[part] != level->parts[part])
                perfetto_count(trace, track, exporter->start + level->time, level->parts[part]);
        }
    }
}

static void write_process(struct exporter *exporter)
{
    struct perfetto *trace = exporter->trace;
    const struct process *process = exporter->process;
    uint64_t activity = exporter->tracks.activity = perfetto_track(trace, exporter->tracks.process, "activity");
    write_phases(exporter);
    exporter->tracks.steps = perfetto_track(trace, activity, "steps");
    write_recordings(exporter);
    exporter->tracks.replays = perfetto_track(trace, activity, "replays");
    exporter->tracks.collectives = perfetto_track(trace, activity, "collectives");
    exporter->on_gpu = (struct perfetto_rows){.parent = activity, .name = "graphs on the GPU"};
    exporter->ranges = (struct range_tracks){.trace = trace, .parent = activity, .start = exporter->start};
    process_watch(process, (struct watcher){.after = after_record, .state = exporter});
    range_tracks_finish(&exporter->ranges, process->duration);
    write_step(exporter, exporter->clock);
    markers_finish(&exporter->markers, process);
    write_markers(exporter);
    FOR_EACH(series, &exporter->memory) {
        write_memory(exporter, series);
    }
    memory_series_release(&exporter->memory);
    RELEASE(&exporter->markers.list);
    RELEASE(&exporter->on_gpu.list);
    HASH_CLEAR(hh, exporter->sites);
    HASH_CLEAR(hh, exporter->groups);
}

/* Each is a slice as long as the job, so that it is in sight at any zoom. */
static void write_findings(struct perfetto *trace, const struct outcome *outcome, uint64_t end)
{
    uint64_t parent = outcome->findings.count ? perfetto_track(trace, 0, "findings") : 0;
    FOR_EACH(entry, &outcome->findings) {
        const struct finding *finding = *entry;
        uint64_t track = perfetto_track(trace, parent, finding_tag(finding));
        perfetto_open(trace, track, EVENT_SLICE_BEGIN, 0, wording_of(finding)->headline);
        perfetto_text(trace, "details", finding_details(finding));
        perfetto_close(trace);
        perfetto_end_slice(trace, track, end);
    }
}

/* Perfetto takes processes with one pid for one, and those of different hosts or containers may share it. */
static uint32_t pid_for(const process_list *processes, size_t at)
{
    uint32_t pid = processes->items[at]->trace.header.pid;
    bool taken = !pid || pid >= FIRST_SPARE_PID;
    for (size_t earlier = 0; earlier < at && !taken; earlier++)
        taken = processes->items[earlier]->trace.header.pid == pid;
    return taken ? FIRST_SPARE_PID + at : pid;
}

void write_perfetto(FILE *file, const process_list *processes, const struct outcome *outcome)
{
    struct perfetto trace = {.out.file = file};
    size_t levels = MAX(MIN(MEMORY_LEVELS_IN_ALL / processes->count, MOST_MEMORY_LEVELS), LEAST_MEMORY_LEVELS);
    struct timed_launch *timed = keep(LAUNCHES_IN_FLIGHT * sizeof *timed);
    uint64_t origin = UINT64_MAX, end = 0;
    FOR_EACH(process, processes) {
        origin = MIN(origin, (*process)->trace.header.start_us);
    }
    for (size_t at = 0; at < processes->count; at++) {
        const struct process *process = processes->items[at];
        const char *host = process_property(process, "host");
        struct exporter exporter = {
            .trace = &trace,
            .process = process,
            .start = process->trace.header.start_us - origin,
            .tracks.process = perfetto_process(&trace, pid_for(processes, at),
                                               format("%s%s%s", process_name(process), host ? " on " : "", host ?: "")),
            .timed = timed,
            .markers = markers_for(process, outcome),
            .memory = memory_series_for(process, levels)};
        write_process(&exporter);
        end = MAX(end, exporter.start + process->duration);
    }
    write_findings(&trace, outcome, end);
    RELEASE(&trace.out.bytes);
}
