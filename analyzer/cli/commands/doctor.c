#include "commands.h"

#include "doctor/doctor.h"
#include "launch/output_pattern.h"
#include "support/words.h"
#include "version.h"

#include <gnu/libc-version.h>
#include <stdio.h>

static const char *const health_names[] = {"ok", "note", "warning", "problem"};

static void examine_output(observation_list *list, const char *asked)
{
    string_list unset = {0};
    examine_folder(list, expand_output(output_pattern(asked), &unset));
    FOR_EACH(name, &unset) {
        observe(list, "output", HEALTH_NOTE, "%s is not set here; in a job without it, its name stands for it", *name);
    }
    RELEASE(&unset);
    const char *ranks = getenv("GRAPHWATCH_RANKS");
    if (ranks && *ranks && strcmp(ranks, "all") != 0)
        observe(list, "unseen", HEALTH_NOTE, "ranks other than %s, since GRAPHWATCH_RANKS is set", ranks);
}

static const char *conclusion(const observation_list *list, int *status)
{
    uint64_t counts[HEALTH_PROBLEM + 1] = {0};
    FOR_EACH(observation, list) {
        counts[observation->health]++;
    }
    *status = counts[HEALTH_PROBLEM] ? STATUS_FAIL : STATUS_PASS;
    return counts[HEALTH_PROBLEM]   ? format("not ready: %s", counted(counts[HEALTH_PROBLEM], "problem"))
           : counts[HEALTH_WARNING] ? format("no problems, but %s", counted(counts[HEALTH_WARNING], "warning"))
                                    : "ready to record";
}

static void print_as_json(const observation_list *list, int status)
{
    json_t *checks = json_array();
    FOR_EACH(observation, list) {
        json_array_append_new(checks, json_pack("{s:s, s:s, s:s}", "subject", observation->subject, "status",
                                                health_names[observation->health], "text", observation->text));
    }
    json_t *document = json_pack("{s:b, s:o}", "ok", status == STATUS_PASS, "checks", checks);
    json_dumpf(document, stdout, JSON_INDENT(2));
    putchar('\n');
    json_decref(document);
}

static void print_as_text(const observation_list *list, const char *verdict)
{
    static const enum style styles[] = {STYLE_GREEN, STYLE_CYAN, STYLE_YELLOW, STYLE_RED};
    FOR_EACH(observation, list) {
        printf("%s%s%s\n", styled(styles[observation->health], format("%-9s", health_names[observation->health])),
               styled(STYLE_BOLD, format("%-12s", observation->subject)), observation->text);
    }
    printf("\n%s\n", verdict);
}

int command_doctor(const struct options *options)
{
    if (getenv(PROBE_VARIABLE))
        return print_driver_facts();
    observation_list list = {0};
    observe(&list, "graphwatch", HEALTH_OK, GRAPHWATCH_VERSION ", on glibc %s", gnu_get_libc_version());
    examine_python(&list, examine_shim_and_driver(&list), options->python);
    examine_output(&list, options->output);
    observe(&list, "unseen", HEALTH_NOTE,
            "on any machine: tensors' values, addresses inside structs or in device memory, and programs that are "
            "static or setuid");
    int status;
    const char *verdict = conclusion(&list, &status);
    if (options->json)
        print_as_json(&list, status);
    else
        print_as_text(&list, verdict);
    RELEASE(&list);
    return status;
}
