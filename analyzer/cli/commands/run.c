#include "launch/child.h"
#include "launch/output_pattern.h"
#include "launch/shim_path.h"
#include "summary/merge.h"
#include "verdict.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

enum { STRAGGLER_LOOKS = 200, STRAGGLER_PAUSE_US = 50000 };

/* Containers that share a folder may well have the same process id. */
static const char *name_run(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return format("%ld.%09ld-%d", (long)now.tv_sec, now.tv_nsec, getpid());
}

/* As in `srun graphwatch run -- python train.py`, where every rank has a graphwatch of its own. */
static bool is_one_of_many(void)
{
    static const char *const sizes[] = {"WORLD_SIZE", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"};
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        if (strtol(getenv(sizes[i]) ?: "", NULL, 10) > 1)
            return true;
    return false;
}

/* Then the ranks that are missing here are for another graphwatch to check, or were not to be recorded. */
static bool is_part_of_job(const struct job *job)
{
    bool part = is_one_of_many();
    FOR_EACH(process, &job->processes) {
        const char *local = process_property(*process, "env.LOCAL_WORLD_SIZE");
        part |= process_property(*process, "env.GRAPHWATCH_RANKS") ||
                (local && strtol(local, NULL, 10) < (*process)->world_size);
    }
    return part;
}

static bool is_being_written(const char *path)
{
    int descriptor = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (descriptor < 0)
        return false;
    bool is_locked = flock(descriptor, LOCK_SH | LOCK_NB) && errno == EWOULDBLOCK;
    close(descriptor);
    return is_locked;
}

/* Lightning's rank 0 starts the other ranks, and may exit a moment before them. */
static void wait_for_stragglers(const string_list *traces)
{
    int looks = 0;
    FOR_EACH(path, traces) {
        while (is_being_written(*path) && looks++ < STRAGGLER_LOOKS)
            usleep(STRAGGLER_PAUSE_US);
    }
}

/* Whatever else the folder holds, this checks all that the command recorded, and only that. */
static int check_run(const struct options *options, const char *pattern, const char *run)
{
    string_list traces = traces_of_run(pattern, run);
    if (!traces.count) {
        static struct outcome nothing = {.status = STATUS_INCONCLUSIVE};
        PUSH(&nothing.why_inconclusive,
             format("the command left no trace in %s: it used no GPU, or the shim could not record. "
                    "Try graphwatch doctor",
                    printable(pattern, strlen(pattern))));
        return give_verdict(keep(sizeof(struct job)), &nothing, options);
    }
    wait_for_stragglers(&traces);
    struct job *job = job_load(&traces, RUN_ALL_BUT_RESTARTED);
    RELEASE(&traces);
    job->ranks_were_chosen = is_part_of_job(job);
    return give_verdict(job, judge(job, &options->policy), options);
}

int command_run(const struct options *options)
{
    if (options->option_of_check && !options->check)
        fatal("--%s is for judging the run, so it needs --check", options->option_of_check);
    const char *pattern = output_pattern(options->output), *run = name_run();
    preload_shim(shim_path());
    setenv("GRAPHWATCH_OUTPUT", pattern, true);
    /* A name for each would make a run of each rank. */
    if (!is_one_of_many())
        setenv("GRAPHWATCH_RUN", run, true);
    if (options->ranks)
        setenv("GRAPHWATCH_RANKS", options->ranks, true);
    if (options->gpu_time)
        setenv("GRAPHWATCH_GPU_TIME", "1", true);
    if (!options->check)
        return become(&options->operands);
    prepare_reports(options);
    setenv(CHECK_VARIABLE, run, true);
    int ending = supervise(&options->operands);
    int verdict = check_run(options, pattern, run);
    return ending ? end_likewise(ending) : verdict;
}
