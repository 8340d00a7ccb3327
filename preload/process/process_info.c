#include "process_info.h"

#include "base/hot_path.h"
#include "base/redact.h"
#include "base/settings.h"
#include "family.h"
#include "lookup/driver.h"
#include "lookup/real_functions.h"
#include "package_version.h"
#include "python/python_stack.h"
#include "read_file.h"
#include "trace/definitions.h"
#include "trace/recorder.h"
#include "trace/writer.h"
#include "version.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *const notable_libraries[] = {"libcuda.", "libcudart.", "libcublas.", "libcudnn.",
                                                "libnccl.", "libcupti.",  "libc10."};

static void put(const char *key, const char *value)
{
    if (value && *value)
        EMIT(property, .key = intern_string(key), .value = intern_string(value));
}

static void put_number(const char *key, long value)
{
    char text[24];
    snprintf(text, sizeof text, "%ld", value);
    if (value >= 0)
        put(key, text);
}

static void lock_and_put(const char *key, const char *value)
{
    if (!recorder_enter())
        return;
    put(key, value);
    recorder_leave();
}

uint64_t resident_bytes(void)
{
    char text[128];
    int cancellation; /* the call that is being measured is no cancellation point */
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    read_start_of("/proc/self/statm", text, sizeof text);
    pthread_setcancelstate(cancellation, NULL);
    const char *second_field = strchr(text, ' ');
    return second_field ? strtoull(second_field, NULL, 10) * getpagesize() : 0;
}

static void describe_environment(void)
{
    for (char **entry = environ; entry && *entry; entry++) {
        const char *equals = strchr(*entry, '=');
        char key[128];
        if (!equals || snprintf(key, sizeof key, "env.%.*s", (int)(equals - *entry), *entry) >= (int)sizeof key)
            continue;
        if (may_record_variable(key + strlen("env."), equals + 1))
            put(key, equals + 1);
    }
}

/* A reader takes only so many properties. */
enum { MOST_ENDED_DESCRIBED = 512 };

static pid_t parent_in_job;

static void describe_family(void)
{
    static char text[PATH_MAX], command[PATH_MAX];
    pid_t ancestors[MOST_ANCESTORS];
    int count = family_ancestors(ancestors);
    put_number("started", family_start_time());
    parent_in_job = count ? ancestors[0] : 0;
    put_number("parent.started", count ? family_start_tick(parent_in_job) : -1);
    for (int i = 0; i < count; i++) {
        snprintf(text, sizeof text, TRACE_ANCESTOR_KEY, (unsigned)ancestors[i]);
        put_number(text, i + 1);
    }
    redact_command(text, family_command(text), command, sizeof command);
    put("command", command);
}

void describe_family_changes(void)
{
    static unsigned described;
    char key[32];
    for (pid_t process; described < MOST_ENDED_DESCRIBED && (process = family_take_signalled()); described++) {
        snprintf(key, sizeof key, TRACE_ENDED_KEY, (unsigned)process);
        put(key, "yes");
    }
    if (!parent_in_job || getppid() == parent_in_job)
        return;
    put("parent.gone", "yes");
    parent_in_job = 0;
}

void describe_full_tables(void)
{
    static unsigned described;
    unsigned fresh = definitions_full_tables() & ~described;
    described |= fresh;
    put(TRACE_FULL_PREFIX "generated_names", fresh & FULL_OF_GENERATED_NAMES ? "yes" : NULL);
    put(TRACE_FULL_PREFIX "names", fresh & FULL_OF_NAMES ? "yes" : NULL);
    put(TRACE_FULL_PREFIX "whole_stacks", fresh & FULL_OF_WHOLE_STACKS ? "yes" : NULL);
    put(TRACE_FULL_PREFIX "stacks", fresh & FULL_OF_STACKS ? "yes" : NULL);
}

void describe_unfollowed_call(const char *key, bool *is_described)
{
    if (!__atomic_load_n(is_described, __ATOMIC_RELAXED) && !__atomic_exchange_n(is_described, true, __ATOMIC_RELAXED))
        lock_and_put(key, "yes");
}

void describe_process(void)
{
    static char text[PATH_MAX];
    put("graphwatch", GRAPHWATCH_VERSION);
    put("host", gethostname(text, sizeof text) ? NULL : text);
    put_number("host.bytes", sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
    put_number("parent", getppid());
    put_number("rank", launcher_rank());
    put_number("world_size", launcher_world_size());
    put("directory", getcwd(text, sizeof text));
    describe_family();
    put("python", python_version());
    if (python_version())
        put("python.stacks", python_stack_supported() ? "yes" : "no");
    describe_environment();
}

static int note_library(struct dl_phdr_info *library, size_t size, void *paths_pointer)
{
    (void)size;
    char **paths = paths_pointer;
    const char *slash = strrchr(library->dlpi_name, '/');
    for (size_t i = 0; slash && i < COUNT_OF(notable_libraries); i++)
        if (!paths[i] && !strncmp(slash + 1, notable_libraries[i], strlen(notable_libraries[i])))
            paths[i] = realpath(library->dlpi_name, NULL);
    return 0;
}

/* The runtime is described by its file alone: it is in the middle of starting up when it first reaches us. */
void describe_libraries(void)
{
    char *paths[COUNT_OF(notable_libraries)] = {0}, text[32];
    dl_iterate_phdr(note_library, paths);
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        snprintf(text, sizeof text, "%spath", notable_libraries[i]);
        lock_and_put(text, paths[i]);
        char version[32];
        snprintf(text, sizeof text, "%sversion", notable_libraries[i]);
        if (paths[i] && package_version(paths[i], version, sizeof version))
            lock_and_put(text, version);
        free(paths[i]);
    }
    int version = 0;
    if (!DRIVER(cuDriverGetVersion, &version)) {
        snprintf(text, sizeof text, "%d.%d", version / 1000, version % 1000 / 10);
        lock_and_put("driver", text);
    }
}

void describe_nccl(void)
{
    int (*get_version)(int *) = (int (*)(int *))find_real(LIBRARY_NCCL, "ncclGetVersion", NULL);
    int version = 0;
    char text[32];
    if (!get_version || get_version(&version))
        return;
    snprintf(text, sizeof text, "%d.%d.%d", version / 10000, version / 100 % 100, version % 100);
    lock_and_put("nccl", text);
}

/* libc10 has no version function, but it lies in torch/lib, and torch/version.py says `__version__ = '...'`. */
RARE void describe_torch(const void *function_in_libc10)
{
    Dl_info library;
    char path[PATH_MAX], text[1024], version[64];
    if (!dladdr(function_in_libc10, &library) || !strrchr(library.dli_fname, '/'))
        return;
    int folder_length = (int)(strrchr(library.dli_fname, '/') - library.dli_fname);
    snprintf(path, sizeof path, "%.*s/../version.py", folder_length, library.dli_fname);
    read_start_of(path, text, sizeof text);
    const char *assignment = strstr(text, "\n__version__");
    if (assignment && sscanf(assignment, "%*[^'\"]%*c%63[^'\"]", version) == 1)
        lock_and_put("torch", version);
}

/* As nvidia-smi prints it. Unlike the ordinal, it names the same card in every process. */
static void describe_uuid(unsigned device)
{
    struct cu_uuid uuid;
    char key[32], text[48] = "GPU";
    if (DRIVER(cuDeviceGetUuid_v2, &uuid, (int)device))
        return;
    for (size_t i = 0; i < sizeof uuid.bytes; i++) {
        bool opens_group = i == 0 || (i >= 4 && i <= 10 && i % 2 == 0);
        snprintf(text + strlen(text), sizeof text - strlen(text), "%s%02x", opens_group ? "-" : "", uuid.bytes[i]);
    }
    snprintf(key, sizeof key, "device.%u.uuid", device);
    lock_and_put(key, text);
}

void describe_device(unsigned device)
{
    static uint64_t described;
    if (device >= TRACE_MAX_DEVICES || __atomic_load_n(&described, __ATOMIC_RELAXED) >> device & 1 ||
        __atomic_fetch_or(&described, 1ull << device, __ATOMIC_RELAXED) >> device & 1)
        return;
    char key[32], text[128] = "";
    size_t bytes = 0;
    snprintf(key, sizeof key, "device.%u.name", device);
    if (!DRIVER(cuDeviceGetName, text, sizeof text - 1, (int)device))
        lock_and_put(key, text);
    describe_uuid(device);
    if (DRIVER(cuDeviceTotalMem_v2, &bytes, (int)device))
        return;
    snprintf(key, sizeof key, "device.%u.bytes", device);
    snprintf(text, sizeof text, "%zu", bytes);
    lock_and_put(key, text);
}
