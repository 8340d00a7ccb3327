#include "text.h"

#include "analysis/gpu_time_text.h"
#include "analysis/phase_text.h"
#include "columns.h"
#include "support/words.h"
#include "terminal.h"

#include <stdio.h>

enum { MOST_PROCESSES = 16, MOST_PHASES = 12 };

static void print_field(const char *label, const char *value)
{
    printf("%s%s\n", styled(STYLE_BOLD, format("%-10s", format("%s:", label))), value);
}

static const char *join(const char *list, const char *item)
{
    return *list ? format("%s, %s", list, item) : item;
}

static void add_field(field_list *fields, const char *label, const char *value)
{
    if (value && *value)
        PUSH(fields, (struct property){label, value});
}

static const char *describe_steps(const struct process *process)
{
    static const struct property sources[] = {
        {"NVTX ranges", "begin at the NVTX ranges of --step-range"},
        {"optimizer", "inferred from the optimizer's runs"},
        {"engine steps", "inferred from the engine's calls of its model runner; start-up lies before step 1"},
        {"generated tokens", "inferred from the loop of generate: one for each token"},
        {"graph calls", "inferred from the lines that launch graphs"},
        {"model calls", "inferred from the calls of models"},
        {"allocations", "inferred from an allocation that recurs"}};
    for (size_t i = 0; process->digest.steps_from && i < COUNT_OF(sources); i++)
        if (!strcmp(sources[i].key, process->digest.steps_from))
            return sources[i].value;
    return NULL;
}

field_list describe_setup(const struct process *process)
{
    static const struct property libraries[] = {
        {"python", "Python"}, {"torch", "PyTorch"}, {"nccl", "NCCL"}, {"driver", "driver for CUDA"}};
    const char *software = "", *devices = "", *settings = "";
    for (size_t i = 0; i < COUNT_OF(libraries); i++)
        if (process_property(process, libraries[i].key))
            software = join(software, format("%s %s", libraries[i].value, process_property(process, libraries[i].key)));
    FOR_EACH(property, &process->properties) {
        if (starts_with(property->key, "device.") && ends_with(property->key, ".name"))
            devices = join(devices, property->value);
        if (starts_with(property->key, "env.") &&
            contains_any(property->key, (const char *[]){"env.CUDA_", "env.NCCL_", "env.PYTORCH_", "env.TORCH_", NULL}))
            settings = join(settings, format("%s=%s", property->key + strlen("env."), property->value));
    }
    field_list fields = {0};
    add_field(&fields, "command", process_property(process, "command"));
    add_field(&fields, "software", software);
    add_field(&fields, "device", devices);
    add_field(&fields, "settings", settings);
    add_field(&fields, "steps", describe_steps(process));
    if (describe_gpu_time(process))
        add_field(&fields, "GPU time", format("%s: %s", process_name(process), describe_gpu_time(process)));
    struct kernel_census census = process->digest.kernels;
    if (census.uncheckable)
        add_field(&fields, "unseen",
                  format("%s of the %s in graphs cannot be checked for stale addresses", as_number(census.uncheckable),
                         counted(census.all, "different kernel")));
    return fields;
}

static const char *coverage_of(const struct kernel_counts *kernels)
{
    return as_percent(kernels->in_graphs, kernels->in_graphs + kernels->eager);
}

static void print_phases(struct process *process)
{
    struct columns table = {.alignment = "lrrr"};
    const named_phase_list *phases = phases_of(process);
    size_t count = phases->count;
    if (count < 2)
        return;
    ADD_ROW(&table, format("phases of %s", process_name(process)), "steps", "times", "time");
    for (const struct named_phase *phase = phases->items; phase < phases->items + MIN(count, MOST_PHASES); phase++)
        ADD_ROW(&table, phase->name,
                phase->first_step == phase->last_step ? format("%lu", phase->first_step)
                                                      : format("%lu-%lu", phase->first_step, phase->last_step),
                as_number(phase->times), as_duration(phase->microseconds));
    if (count > MOST_PHASES)
        ADD_ROW(&table, format("... and %zu more, which --json lists", count - MOST_PHASES));
    columns_print(&table);
    putchar('\n');
}

void print_summary(const struct job *job)
{
    field_list fields = describe_setup(job->processes.items[0]);
    FOR_EACH(field, &fields) {
        print_field(field->key, field->value);
    }
    RELEASE(&fields);
    for (size_t run = 0; job->runs > 1 && run < job->runs; run++)
        print_field(format("run %zu", run + 1), job->run_summaries.items[run]);
    putchar('\n');
    struct columns table = {.alignment = "lrrrrrrrrl"};
    ADD_ROW(&table, "", "time", "steps", "recordings", "launches", "in graphs", "collectives", "peak allocated",
            "peak reserved", "ended");
    for (size_t i = 0; i < MIN(job->processes.count, MOST_PROCESSES); i++) {
        const struct process *process = job->processes.items[i];
        ADD_ROW(&table, process_name(process), as_duration(process->duration), as_number(process->steps.step),
                as_number(process->history.recordings.count), as_number(process->launches),
                coverage_of(&process->kernels), as_number(process->collectives), as_bytes(process->peak_allocated),
                as_bytes(process->peak_reserved), name_ending(&process->trace));
    }
    if (job->processes.count > MOST_PROCESSES)
        ADD_ROW(&table, format("... and %zu more, which --json lists", job->processes.count - MOST_PROCESSES));
    columns_print(&table);
    putchar('\n');
    print_phases(job->processes.items[0]);
}
