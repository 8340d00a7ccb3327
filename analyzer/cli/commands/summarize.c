#include "commands.h"

#include "gate/inconclusive.h"
#include "load/step_range.h"
#include "read/inputs.h"
#include "summary/summary.h"
#include "support/words.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#define DEFAULT_FOLDER "graphwatch-summaries"

static void make_folder(const char *folder)
{
    for (const char *slash = folder; (slash = strchr(slash + 1, '/'));)
        mkdir(format("%.*s", (int)(slash - folder), folder), 0777);
    if (mkdir(folder, 0777) && errno != EEXIST)
        fatal("cannot create %s: %s", folder, strerror(errno));
}

/* The same traces get the same name, so it does no harm if a launcher starts this several times on a node. */
static const char *name_for(const struct job *job)
{
    const struct process *first = job->processes.items[0];
    char *host = format("%.64s", process_property(first, "host") ?: "host");
    for (char *slash; (slash = strchr(host, '/'));)
        *slash = '_';
    return format("%s-%lu-%u" SUMMARY_SUFFIX, host, first->trace.header.start_us / 1000000, first->trace.header.pid);
}

int command_summarize(const struct options *options)
{
    const char *folder = options->output && *options->output ? options->output : DEFAULT_FOLDER;
    const struct job *job = job_load(&options->operands, options->run);
    struct summary summary = {.processes = job->processes,
                              .findings = findings_to_summarize(job, &options->policy),
                              .policy = options->policy,
                              .step_range = step_range()};
    FOR_EACH(process, &job->processes) {
        keep_remarks(*process);
    }
    make_folder(folder);
    const char *path = format("%s/%s", folder, name_for(job));
    char *draft = format("%s.XXXXXX", path);
    int descriptor = mkstemp(draft);
    FILE *file = descriptor < 0 ? NULL : fdopen(descriptor, "w");
    if (!file)
        fatal("cannot write %s: %s", path, strerror(errno));
    summary_write(&summary, file);
    long bytes = ftell(file);
    if (ferror(file) | fclose(file) || rename(draft, path)) {
        int error = errno;
        unlink(draft);
        fatal("cannot write %s: %s", path, strerror(error));
    }
    printf("%s: %s, %s\n", printable(path, strlen(path)), name_processes(&job->processes), as_bytes(bytes));
    if (notice_of_runs(job))
        printf("notice: %s\n", notice_of_runs(job));
    RELEASE(&summary.findings);
    return STATUS_PASS;
}
