#include "summary.h"

#include "finding_codec.h"
#include "process_codec.h"
#include "read/json_file.h"
#include "version.h"
#include "version_1.h"

#define FORMAT_NAME "graphwatch summary"

static void code_summary(struct codec codec, struct summary *summary, json_int_t version)
{
    CODE_NUMBER(codec, "max_recordings", summary->policy.max_recordings);
    CODE_NUMBER(codec, "no_recordings_after", summary->policy.no_recordings_after);
    CODE_NUMBER(codec, "max_memory", summary->policy.max_memory);
    CODE_NUMBER(codec, "max_growth", summary->policy.max_growth);
    code_text_or_null(codec, "step_range", &summary->step_range);
    CODE_LIST(codec, "processes", summary->processes, code_process);
    size_t count = code_length(codec, "findings", summary->findings.count);
    EXTEND(&summary->findings, count);
    for (size_t i = 0; i < count; i++) {
        struct finding *finding = summary->findings.items[i] = summary->findings.items[i] ?: keep(sizeof *finding);
        const char *problem = code_finding(code_item(codec, "findings", i), finding, &summary->processes, version);
        if (problem)
            fatal("%s: %s", summary->name, problem);
    }
    if (version < 2)
        drop_repeats_of_version_1(&summary->findings);
}

void summary_write(struct summary *summary, FILE *file)
{
    json_t *document = json_pack("{s:s, s:i}", "format", FORMAT_NAME, "version", SUMMARY_VERSION);
    code_summary((struct codec){.object = document}, summary, SUMMARY_VERSION);
    json_dumpf(document, file, JSON_COMPACT);
    json_decref(document);
}

struct summary *summary_read(const char *path)
{
    struct summary *summary = keep(sizeof *summary);
    const char *problem = NULL, *name = summary->name = printable(path, strlen(path));
    json_t *document = read_json_file(path, &problem);
    if (!document)
        fatal("%s: %s", name, problem);
    bool is_ours = !strcmp(json_string_value(json_object_get(document, "format")) ?: "", FORMAT_NAME);
    json_int_t version = json_integer_value(json_object_get(document, "version"));
    if (is_ours && version <= SUMMARY_VERSION)
        code_summary((struct codec){.object = document, .reads = true}, summary, version);
    json_decref(document);
    if (!is_ours)
        fatal("%s: not a graphwatch summary", name);
    if (version > SUMMARY_VERSION)
        fatal("%s: the summary has format version %lld, newer than version %d, which graphwatch " GRAPHWATCH_VERSION
              " reads; upgrade graphwatch",
              name, version, SUMMARY_VERSION);
    bool sound = summary->processes.count;
    FOR_EACH(process, &summary->processes) {
        sound &= process_is_sound(*process);
    }
    if (!sound)
        fatal("%s: the summary is damaged", name);
    return summary;
}
