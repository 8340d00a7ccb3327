#include "options.h"

#include <errno.h>
#include <limits.h>
#include <time.h>
#include <unistd.h>

#define SHIM_NAME "libgraphwatch.so"

/* As a shell would exit */
enum { STATUS_CANNOT_RUN = 126, STATUS_NOT_FOUND = 127 };

static const char *find_shim(void)
{
    char self[PATH_MAX];
    if (!realpath("/proc/self/exe", self))
        fatal("cannot tell where graphwatch is installed: %s", strerror(errno));
    const char *shim = format("%.*s" SHIM_NAME, (int)(base_name(self) - self), self);
    if (access(shim, R_OK))
        fatal("%s: %s; the shim belongs beside graphwatch", shim, strerror(errno));
    if (strpbrk(shim, " :"))
        fatal("%s: LD_PRELOAD cannot hold a path with a space or a colon; move graphwatch to one without", shim);
    return shim;
}

/* Made absolute, so that processes which change their folder still write to the same place. */
static const char *output_folder(const char *asked)
{
    const char *folder = asked ? asked : getenv("GRAPHWATCH_OUTPUT");
    folder = folder && *folder ? folder : TRACE_DEFAULT_FOLDER;
    char here[PATH_MAX];
    if (*folder == '/' || starts_with(folder, "%q") || !getcwd(here, sizeof here) || strchr(here, '%'))
        return folder;
    return format("%s/%s", here, folder);
}

/* The command takes this process's place, so its signals and its exit status need no passing on. */
int command_run(const struct options *options)
{
    const char *shim = find_shim(), *preloads = getenv("LD_PRELOAD");
    setenv("LD_PRELOAD", preloads && *preloads ? format("%s:%s", shim, preloads) : shim, true);
    setenv("GRAPHWATCH_OUTPUT", output_folder(options->output), true);
    setenv("GRAPHWATCH_RUN", format("%ld-%d", (long)time(NULL), getpid()), true);
    if (options->ranks)
        setenv("GRAPHWATCH_RANKS", options->ranks, true);
    char **command = keep((options->operands.count + 1) * sizeof *command);
    memcpy(command, options->operands.items, options->operands.count * sizeof *command);
    execvp(command[0], command);
    int error = errno;
    complain("cannot run %s: %s", command[0], strerror(error));
    return error == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
}
