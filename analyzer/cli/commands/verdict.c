#include "verdict.h"

#include "output/ci/github.h"
#include "output/ci/junit.h"
#include "output/html/report.h"
#include "output/json/json.h"
#include "read/inputs.h"

#include <errno.h>
#include <sys/stat.h>

FILE *open_report(const char *path, const char *mode)
{
    char *folder = format("%s", path);
    for (char *slash = folder; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(folder, 0777);
    }
    FILE *file = fopen(path, mode);
    if (!file)
        fatal("cannot write %s: %s", path, strerror(errno));
    return file;
}

void close_report(FILE *file, const char *path)
{
    if (ferror(file) | fclose(file))
        fatal("cannot write %s: %s", path, strerror(errno));
}

/* `check --junit TRACE TRACE` is an easy slip, and so is naming the baseline. */
static bool holds_other_data(const char *path)
{
    struct stat status;
    FILE *file = !stat(path, &status) && S_ISREG(status.st_mode) ? fopen(path, "re") : NULL;
    int first = file ? fgetc(file) : EOF;
    if (file)
        fclose(file);
    return first == '{' || first == (uint8_t)TRACE_MAGIC[0] || (first != EOF && ends_with(path, SUMMARY_SUFFIX));
}

void protect_from(const char *option, const char *path)
{
    if (holds_other_data(path))
        fatal("--%s %s: will not write over a trace or a baseline", option, path);
}

static void prepare_report(const char *option, const char *path)
{
    protect_from(option, path);
    /* Emptied, so that an earlier run's results do not stand for this one's if it gets no further. */
    close_report(open_report(path, "we"), path);
}

void prepare_reports(const struct options *options)
{
    if (options->rank != NO_LIMIT && !options->html)
        fatal("--rank needs --html");
    if (options->junit)
        prepare_report("junit", options->junit);
    if (options->html)
        prepare_report("html", options->html);
}

void write_report_files(const struct job *job, const struct outcome *outcome, const struct options *options)
{
    fflush(stdout);
    if (options->junit) {
        FILE *file = open_report(options->junit, "we");
        write_junit(file, job, outcome);
        close_report(file, options->junit);
    }
    if (options->html) {
        FILE *file = open_report(options->html, "we");
        write_html_report(file, job, outcome, options->rank);
        close_report(file, options->html);
    }
}

void write_reports(const struct job *job, const struct outcome *outcome, const struct options *options)
{
    write_report_files(job, outcome, options);
    if (!options->github)
        return;
    write_annotations(options->json ? stderr : stdout, outcome);
    const char *summary = getenv("GITHUB_STEP_SUMMARY");
    /* A container may have been given the variable and not the file. That is no reason to change the verdict. */
    FILE *file = summary && *summary ? fopen(summary, "ae") : NULL;
    if (file)
        write_job_summary(file, job, &options->policy, outcome);
    if (file ? ferror(file) | fclose(file) : summary && *summary)
        complain("cannot write the job summary to %s: %s", summary, strerror(errno));
}

int give_verdict(const struct job *job, const struct outcome *outcome, const struct options *options)
{
    if (options->json)
        print_outcome_json(job, outcome, false);
    else
        print_outcome(job, outcome);
    write_reports(job, outcome, options);
    return outcome->status;
}
