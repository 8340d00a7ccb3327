#include "doctor.h"

#include "launch/child.h"
#include "launch/shim_path.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

/* PyTorch can take minutes to import from a cold network disk. */
enum { TIMEOUT_SECONDS = 300, OPEN_FOLDERS = 4 };

void observe(observation_list *list, const char *subject, enum health health, const char *text_format, ...)
{
    char text[4096];
    va_list arguments;
    va_start(arguments, text_format);
    vsnprintf(text, sizeof text, text_format, arguments);
    va_end(arguments);
    PUSH(list, (struct observation){subject, printable(text, strlen(text)), health});
}

const char *fact(const json_t *facts, const char *name)
{
    return json_string_value(json_object_get(facts, name)) ?: "";
}

static _Noreturn void enter_probe(const char *shim, const char *const words[], int output, const char *folder)
{
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    if (shim)
        preload_shim(shim);
    setenv("GRAPHWATCH_OUTPUT", folder, true);
    setenv(PROBE_VARIABLE, "1", true);
    unsetenv("GRAPHWATCH_RANKS");
    alarm(TIMEOUT_SECONDS);
    string_list command = {0};
    while (*words)
        PUSH(&command, *words++);
    _exit(become(&command));
}

static void read_output(struct probe *probe, FILE *output)
{
    char *line = NULL;
    size_t capacity = 0;
    rewind(output);
    while (getline(&line, &capacity, output) > 0) {
        json_t *facts = *line == '{' && !probe->facts ? json_loads(line, 0, NULL) : NULL;
        if (facts)
            probe->facts = facts;
        else if (*line != '\n')
            probe->said = format("%.*s", (int)strcspn(line, "\n"), line);
    }
    free(line);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    remove(path);
    return 0;
}

struct probe run_probe(const char *shim, const char *const command[])
{
    const char *temporary = getenv("TMPDIR");
    bool usable = temporary && !strchr(temporary, '%') && !access(temporary, W_OK);
    char *folder = mkdtemp(format("%s/graphwatch-doctor-XXXXXX", usable ? temporary : "/tmp"))
                       ?: mkdtemp(format("/dev/shm/graphwatch-doctor-XXXXXX"));
    FILE *output = folder ? fdopen(memfd_create("probe", MFD_CLOEXEC), "r") : NULL;
    if (!output)
        fatal("cannot make a temporary folder: %s. Set TMPDIR to one that can be written", strerror(errno));
    signal(SIGCHLD, SIG_DFL);
    fflush(stdout);
    pid_t child = fork();
    if (!child)
        enter_probe(shim, command, fileno(output), folder);
    int status;
    if (child < 0 || waitpid(child, &status, 0) < 0)
        fatal("cannot start %s: %s", command[0], strerror(errno));
    struct probe probe = {.said = ""};
    read_output(&probe, output);
    fclose(output);
    nftw(folder, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
    probe.failure = !WIFSIGNALED(status)          ? format("exit status %d", WEXITSTATUS(status))
                    : WTERMSIG(status) == SIGALRM ? format("no answer in %d s", TIMEOUT_SECONDS)
                                                  : format("%s", strsignal(WTERMSIG(status)));
    probe.failure = *probe.said ? format("%s: %s", probe.failure, probe.said) : probe.failure;
    if (status) {
        json_decref(probe.facts);
        probe.facts = NULL;
    }
    return probe;
}
