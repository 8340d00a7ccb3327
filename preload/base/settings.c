#include "settings.h"

#include "shim.h"
#include "sizes.h"
#include "trace_format.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { DEFAULT_MOST_BYTES = 256 << 20, LEAST_MOST_BYTES = 4 << 20 };

/* Innermost launcher first: torchrun under srun sets both RANK and SLURM_PROCID. */
static const struct launcher {
    const char *rank, *world_size;
} launchers[] = {
    {"RANK", "WORLD_SIZE"},
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
    {"PMI_RANK", "PMI_SIZE"},
    /* Not SLURM_NTASKS: a batch script is task 0 of that many even when it starts no others. */
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
};

static long number_in(const char *variable)
{
    const char *text = getenv(variable);
    char *end;
    long value = text && isdigit((unsigned char)*text) ? strtol(text, &end, 10) : -1;
    return value >= 0 && value <= INT_MAX && !*end ? value : -1;
}

static const struct launcher *our_launcher(void)
{
    for (size_t i = 0; i < COUNT_OF(launchers); i++)
        if (number_in(launchers[i].rank) >= 0)
            return &launchers[i];
    return NULL;
}

long launcher_rank(void)
{
    const struct launcher *launcher = our_launcher();
    return launcher ? number_in(launcher->rank) : -1;
}

long launcher_world_size(void)
{
    const struct launcher *launcher = our_launcher();
    return launcher ? number_in(launcher->world_size) : -1;
}

/* Reads a list such as "0,4-7". Returns false if it is not one. */
static bool search_rank_list(const char *list, long rank, bool *found)
{
    for (char *at = (char *)list; *(at += strspn(at, ", "));) {
        if (!isdigit((unsigned char)*at))
            return false;
        long first = strtol(at, &at, 10), last = first;
        if (*at == '-' && isdigit((unsigned char)at[1]))
            last = strtol(at + 1, &at, 10);
        if (last < first)
            return false;
        *found |= first <= rank && rank <= last;
    }
    return true;
}

bool settings_want_this_rank(void)
{
    const char *list = getenv("GRAPHWATCH_RANKS");
    if (!list || !*list || !strcmp(list, "all"))
        return true;
    bool found = false;
    long rank = launcher_rank();
    if (search_rank_list(list, rank < 0 ? 0 : rank, &found))
        return found;
    say("GRAPHWATCH_RANKS=%s is not a list of ranks such as 0,4-7; recording every rank", list);
    return true;
}

bool settings_want_names(void)
{
    static const char *const refusals[] = {"0", "no", "off", "false"};
    for (size_t i = 0; i < COUNT_OF(refusals); i++)
        if (!strcasecmp(getenv("GRAPHWATCH_NAMES") ?: "", refusals[i]))
            return false;
    return true;
}

uint64_t settings_most_bytes(void)
{
    const char *text = getenv("GRAPHWATCH_MAX_SIZE");
    uint64_t bytes = DEFAULT_MOST_BYTES;
    if (text && *text && !parse_size(text, &bytes)) {
        say("GRAPHWATCH_MAX_SIZE=%s is not a size such as 512MiB or 2g; using %d MiB", text, DEFAULT_MOST_BYTES >> 20);
        return DEFAULT_MOST_BYTES;
    }
    if (bytes < LEAST_MOST_BYTES)
        say("GRAPHWATCH_MAX_SIZE=%s is less than a trace needs; using %d MiB", text, LEAST_MOST_BYTES >> 20);
    return bytes < LEAST_MOST_BYTES ? LEAST_MOST_BYTES : bytes;
}

/* A path that does not fit ends up PATH_MAX - 1 bytes long, which no file name can be added to. */
__attribute__((format(printf, 2, 3))) static void append(char path[PATH_MAX], const char *format, ...)
{
    size_t length = strlen(path);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path + length, PATH_MAX - length, format, arguments);
    va_end(arguments);
}

static void append_host(char path[PATH_MAX])
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    append(path, "%s", host);
}

/* Expands the placeholder at `at`, and returns what follows it. One that cannot be expanded stays as it is
 * written, because a trace in an oddly named folder is better than none. */
static const char *append_placeholder(char path[PATH_MAX], const char *at)
{
    const char *brace = at[1] == 'q' && at[2] == '{' ? strchr(at, '}') : NULL;
    if (brace) {
        char name[256];
        snprintf(name, sizeof name, "%.*s", (int)(brace - at - 3), at + 3);
        const char *value = getenv(name);
        if (!value)
            say("GRAPHWATCH_OUTPUT names the variable %s, which is not set; using its name", name);
        append(path, "%s", value ? value : name);
        return brace + 1;
    }
    if (at[1] == 'h') {
        append_host(path);
    } else if (at[1] == 'p') {
        append(path, "%d", getpid());
    } else {
        append(path, "%%");
        if (at[1] != '%') {
            say("GRAPHWATCH_OUTPUT knows only %%h, %%p, %%q{VARIABLE} and %%%%; keeping \"%.2s\" as it is", at);
            return at + 1;
        }
    }
    return at + 2;
}

static bool make_folders(char *path)
{
    /* Parents may exist in places where mkdir is refused, so only the last answer counts. */
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0777);
        *slash = '/';
    }
    return !mkdir(path, 0777) || errno == EEXIST;
}

static bool is_in_open_folder(char *path)
{
    struct stat status;
    char *slash = strrchr(path, '/');
    if (slash)
        *slash = '\0';
    bool is_open = !stat(!slash ? "." : *path ? path : "/", &status) && status.st_mode & S_IWOTH;
    if (slash)
        *slash = '/';
    return is_open;
}

/* In a folder that others can write to, one of them could have a link lead the trace elsewhere. */
static bool passes_strangers_link(char *path)
{
    for (char *end = path; *end;) {
        struct stat status;
        end = strchrnul(end + 1, '/');
        char separator = *end;
        *end = '\0';
        bool planted = !lstat(path, &status) && S_ISLNK(status.st_mode) && status.st_uid &&
                       status.st_uid != geteuid() && is_in_open_folder(path);
        *end = separator;
        if (planted)
            return true;
    }
    return false;
}

void settings_output_folder(char folder[PATH_MAX])
{
    const char *pattern = getenv("GRAPHWATCH_OUTPUT");
    if (!pattern || !*pattern)
        pattern = TRACE_DEFAULT_FOLDER;
    *folder = '\0';
    for (const char *at = pattern; *at;) {
        if (*at == '%')
            at = append_placeholder(folder, at);
        else
            append(folder, "%c", *at++);
    }
}

bool settings_prepare_output(char stem[PATH_MAX])
{
    char folder[PATH_MAX];
    settings_output_folder(folder);
    if (passes_strangers_link(folder)) {
        say("not recording: %s leads through another user's symbolic link. Set GRAPHWATCH_OUTPUT to a folder of your "
            "own",
            folder);
        return false;
    }
    if (!make_folders(folder) || !realpath(folder, stem)) {
        say("not recording: cannot create the folder %s: %s. Set GRAPHWATCH_OUTPUT to one that can be written", folder,
            strerror(errno));
        return false;
    }
    append(stem, "/");
    if (launcher_rank() >= 0)
        append(stem, "rank%ld-", launcher_rank());
    append_host(stem);
    append(stem, "-%d", getpid());
    return true;
}
