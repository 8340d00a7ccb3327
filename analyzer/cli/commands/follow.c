#include "follow.h"

#include "findings/blame.h"
#include "gate/baseline.h"
#include "launch/child.h"
#include "read/inputs.h"
#include "summary/merge.h"
#include "support/progress.h"
#include "support/words.h"

#include <errno.h>
#include <fts.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { DEFAULT_INTERVAL = 2000000, LEAST_INTERVAL = 50000 }; /* in microseconds */
/* The job needs the cores more than we do. */
enum { REST_PER_READ = 4 };
enum { SECONDS_TO_WRITE_HEADER = 5, SECONDS_OF_REMOTE_SILENCE = 120 };

/* A model's memory is never freed, so each reading is a process of its own. This is what they remember. */
struct memo {
    bool said_waiting, reported, ended, status_on_screen;
    uint64_t findings, status; /* hashes of what was last printed */
};

static uint64_t microseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000ull + now.tv_nsec / 1000;
}

static bool is_being_created(const FTSENT *entry)
{
    struct trace trace;
    bool unreadable = trace_open(&trace, entry->fts_path) || !trace.chunks.count;
    trace_close(&trace);
    return unreadable && labs(time(NULL) - entry->fts_statp->st_mtime) < SECONDS_TO_WRITE_HEADER;
}

/* Whether reading the path now would give more than "not yet". */
static bool is_ready(const char *path)
{
    FTS *walk = fts_open((char *[]){(char *)path, NULL}, FTS_LOGICAL | FTS_NOCHDIR, NULL);
    bool found = !walk, settled = true;
    for (FTSENT *entry; walk && (entry = fts_read(walk));) {
        bool named = entry->fts_level == FTS_ROOTLEVEL, is_trace = ends_with(entry->fts_name, TRACE_SUFFIX);
        bool is_folder = entry->fts_info == FTS_D || entry->fts_info == FTS_DP;
        found |= (named || is_trace || ends_with(entry->fts_name, SUMMARY_SUFFIX)) && !is_folder &&
                 entry->fts_errno != ENOENT;
        settled &= !(is_trace && entry->fts_info == FTS_F && is_being_created(entry));
    }
    if (walk)
        fts_close(walk);
    return found && settled;
}

/* A writer holds a lock on its trace, but not every network file system shows it to other hosts. */
static bool may_run_elsewhere(const struct process *process)
{
    char host[256] = "";
    struct stat status;
    gethostname(host, sizeof host - 1);
    return process->trace.header.ending != ENDING_EXIT &&
           strcmp(process_property(process, "host") ?: host, host) != 0 && !stat(process->trace.path, &status) &&
           time(NULL) - status.st_mtime < SECONDS_OF_REMOTE_SILENCE;
}

static bool is_running(const struct job *job)
{
    bool running = false;
    FOR_EACH(entry, &job->processes) {
        struct trace *trace = &(*entry)->trace;
        if ((*entry)->is_summary)
            continue;
        trace->running |= may_run_elsewhere(*entry);
        running |= trace->running && trace->header.ending != ENDING_EXIT;
    }
    return running;
}

/* Figures change at every reading. It is news when a finding comes, goes, or blames something else. */
static uint64_t hash_findings(const struct job *job, const struct outcome *outcome)
{
    uint64_t hash = job->run;
    FOR_EACH(entry, &outcome->findings) {
        const struct finding *finding = *entry;
        hash = mix(mix(hash, finding->rule), 2 * finding->severity + finding->fails);
        hash = mix(mix(hash, hash_string(finding->cause ?: "")), hash_string(place_name(guilty_place(finding))));
    }
    return hash;
}

static void erase_status(struct memo *memo)
{
    if (memo->status_on_screen)
        fputs("\r\033[K", stdout);
    memo->status_on_screen = false;
    fflush(stdout);
}

/* On a terminal it is one line that is written over. In a log it is a line for each change. */
static void print_status(const struct job *job, const struct outcome *outcome, struct memo *memo)
{
    struct job_totals totals = totals_of(job);
    const char *status =
        format("step %s, %s, peak %s, %s", as_number(totals.steps), counted(totals.recordings, "recording"),
               as_bytes(totals.peak_reserved), counted(outcome->findings.count, "finding"));
    char clock[16] = "";
    struct tm local;
    if (localtime_r(&(time_t){time(NULL)}, &local))
        strftime(clock, sizeof clock, "%T", &local);
    const char *line = format("%s following %s: %s", clock, counted(job->processes.count, "process"), status);
    struct winsize window = {0};
    if (!ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) && strcmp(getenv("TERM") ?: "", "dumb") != 0) {
        printf("\r%.*s\033[K", window.ws_col ? window.ws_col - 1 : (int)strlen(line), line);
        memo->status_on_screen = true;
    } else if (memo->status != hash_string(status)) {
        puts(line);
    }
    memo->status = hash_string(status);
}

static void read_once(const struct options *options, reporter *report, struct memo *memo)
{
    FOR_EACH(path, &options->operands) {
        if (is_ready(*path))
            continue;
        if (!memo->said_waiting && !memo->reported)
            complain("waiting for traces in %s", *path);
        memo->said_waiting = true;
        return;
    }
    if (memo->reported)
        progress_allow(false);
    const struct job *job = job_load_or_merge(&options->operands, options->run);
    memo->ended = !is_running(job);
    const struct outcome *outcome = judge(job, &options->policy);
    uint64_t findings = hash_findings(job, outcome);
    if (memo->ended || !memo->reported || findings != memo->findings) {
        erase_status(memo);
        fputs(memo->reported && !options->json ? "\n" : "", stdout);
        report(job, outcome, options, memo->ended ? STAGE_LAST : memo->reported ? STAGE_NEWS : STAGE_FIRST);
    }
    memo->reported = true;
    memo->findings = findings;
    if (!memo->ended && !options->json)
        print_status(job, outcome, memo);
}

int follow(const struct options *options, reporter *report)
{
    struct memo *memo = mmap(NULL, sizeof *memo, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    uint64_t interval = options->interval ? MAX(options->interval, LEAST_INTERVAL) : DEFAULT_INTERVAL;
    signal(SIGCHLD, SIG_DFL);
    for (;;) {
        uint64_t began = microseconds();
        pid_t reader = memo == MAP_FAILED ? -1 : fork();
        if (!reader) {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            read_once(options, report, memo);
            return STATUS_PASS;
        }
        int status;
        if (reader < 0 || waitpid(reader, &status, 0) < 0)
            fatal("cannot start a reader: %s", strerror(errno));
        if (status || memo->ended)
            return end_likewise(status);
        uint64_t rest = MAX(interval, REST_PER_READ * (microseconds() - began));
        nanosleep(&(struct timespec){(time_t)(rest / 1000000), (long)(rest % 1000000 * 1000)}, NULL);
    }
}
