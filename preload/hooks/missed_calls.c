#include "missed_calls.h"

#include "lookup/driver.h"
#include "trace/definitions.h"
#include "trace/recorder.h"
#include "trace/writer.h"
#include "unknown_forms.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <string.h>

#define LOAD(variable) __atomic_load_n(&(variable), __ATOMIC_RELAXED)
#define STORE(variable, value) __atomic_store_n(&(variable), value, __ATOMIC_RELAXED)

enum { MOST_NAMED = 4, TEXT_SIZE = 256, CU_ERROR_SHUT_DOWN = 4 };

static bool saw_init, saw_lookup, saw_unwrapped, opened_at_exit;
static const void *unwrapped[HOOK_COUNT];

static enum hook_id unknown_form_relatives[UNKNOWN_FORMS];

static const char *file_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static bool is_driver(const char *path)
{
    return !strncmp(file_name(path), "libcuda.", strlen("libcuda."));
}

/* The file that holds the function, unless that is NVIDIA's own. */
static const char *tool_at(const void *function)
{
    Dl_info found;
    if (!function || !dladdr(function, &found) || is_driver(found.dli_fname) || strstr(found.dli_fname, "libnccl"))
        return NULL;
    return file_name(found.dli_fname);
}

/* Without the suffixes for versions and default streams. */
static int base_length(enum hook_id id)
{
    return (int)strcspn(hooks[id].name, "_");
}

static bool are_relatives(enum hook_id a, enum hook_id b)
{
    return base_length(a) == base_length(b) && !strncmp(hooks[a].name, hooks[b].name, base_length(a));
}

/* A tool either hands out a function of its own, or exports one, to which the wrapper forwards. */
static const char *tool_behind(enum hook_id id, const void *function)
{
    const char *tool = tool_at(function);
    for (enum hook_id other = 0; other < HOOK_COUNT && !tool; other++)
        tool = are_relatives(id, other) ? tool_at(hook_target(other, NULL)) : NULL;
    return tool;
}

static const char *tool_behind_unwrapped(void)
{
    const char *tool = NULL;
    for (enum hook_id id = 0; id < HOOK_COUNT && !tool; id++)
        tool = LOAD(unwrapped[id]) ? tool_behind(id, LOAD(unwrapped[id])) : NULL;
    return tool;
}

static bool is_first_unwrapped_of_its_name(enum hook_id id)
{
    for (enum hook_id earlier = 0; earlier < id; earlier++)
        if (LOAD(unwrapped[earlier]) && are_relatives(earlier, id))
            return false;
    return LOAD(unwrapped[id]);
}

static void describe_unwrapped(char text[2 * TEXT_SIZE])
{
    char names[TEXT_SIZE] = "";
    int count = 0;
    for (enum hook_id id = 0; id < HOOK_COUNT; id++)
        if (is_first_unwrapped_of_its_name(id) && count++ < MOST_NAMED)
            snprintf(names + strlen(names), sizeof names - strlen(names), "%s%.*s", *names ? ", " : "", base_length(id),
                     hooks[id].name);
    if (count > MOST_NAMED)
        snprintf(names + strlen(names), sizeof names - strlen(names), " and %d more", count - MOST_NAMED);
    const char *tool = tool_behind_unwrapped();
    if (tool)
        snprintf(text, 2 * TEXT_SIZE,
                 "calls of %s may go unrecorded, since %.100s intercepts them. Run without it, or preload it first",
                 names, tool);
    else
        snprintf(text, 2 * TEXT_SIZE, "calls of %s may go unrecorded: the driver has a form that is new to graphwatch",
                 names);
}

/* An earlier preload's dlsym may call libc's directly. To find out, it is asked what every CUDA library asks. */
static const char *tool_hiding_lookups(void)
{
    if (LOAD(saw_lookup))
        return NULL;
    void *(*first_dlsym)(void *, const char *) = find_in(dlopen(NULL, RTLD_LAZY), "dlsym");
    const char *tool = tool_at(first_dlsym);
    void *driver = tool ? dlopen("libcuda.so.1", RTLD_NOLOAD | RTLD_LAZY) : NULL;
    if (tool && (!driver || !first_dlsym(driver, "cuGetProcAddress_v2")))
        dlerror();
    return driver && !LOAD(saw_lookup) ? tool : NULL;
}

/* A driver that was never started says so to the very end; one that was says at exit that it has shut down. */
static bool driver_started_unseen(void)
{
    cu_handle context;
    if (LOAD(saw_init))
        return false;
    int result = DRIVER(cuCtxGetCurrent, &context);
    return !result || result == CU_ERROR_SHUT_DOWN;
}

void report_missed_calls(void)
{
    char cause[2 * TEXT_SIZE] = "", reason[3 * TEXT_SIZE];
    bool started_unseen = driver_started_unseen();
    const char *tool = tool_hiding_lookups();
    if (tool)
        snprintf(cause, sizeof cause,
                 "%.100s answers dlsym ahead of graphwatch, which hides every call that is looked up, as the CUDA "
                 "runtime's are. Put graphwatch first in LD_PRELOAD, as `graphwatch run` does",
                 tool);
    else if (LOAD(saw_unwrapped))
        describe_unwrapped(cause);
    else if (started_unseen)
        strcpy(cause, "the program reaches it past any preload, as a library that is opened with RTLD_DEEPBIND does");
    const char *effect = opened_at_exit   ? "the driver was loaded, but no call to it was seen: "
                         : started_unseen ? "the driver was loaded, but calls to it were not seen: "
                                          : "";
    snprintf(reason, sizeof reason, "%s%s", effect, cause);
    if (*cause)
        recorder_note_loss(reason);
}

void missed_calls_note_init(void)
{
    STORE(saw_init, true);
}

void missed_calls_note_lookup(void)
{
    STORE(saw_lookup, true);
}

void missed_calls_note_unwrapped(enum hook_id id, const void *function)
{
    char reason[2 * TEXT_SIZE];
    STORE(saw_unwrapped, true);
    if (__atomic_exchange_n(&unwrapped[id], function, __ATOMIC_RELAXED) || !recorder_is_on())
        return;
    describe_unwrapped(reason);
    recorder_note_loss(reason);
}

void *missed_calls_stub_for(enum hook_id relative, void *function)
{
    bool is_drivers = !tool_behind(relative, function);
    for (size_t form = 0; is_drivers && form < UNKNOWN_FORMS; form++) {
        void *target = NULL;
        if (!__atomic_compare_exchange_n(&unknown_form_targets[form], &target, function, false, __ATOMIC_ACQ_REL,
                                         __ATOMIC_ACQUIRE) &&
            target != function)
            continue;
        STORE(unknown_form_relatives[form], relative);
        return (void *)unknown_form_stubs[form];
    }
    missed_calls_note_unwrapped(relative, function);
    return function;
}

void missed_calls_write_unknown_forms(void)
{
    static bool is_written[UNKNOWN_FORMS], has_said;
    for (size_t form = 0; form < UNKNOWN_FORMS; form++) {
        if (is_written[form] || !LOAD(unknown_form_was_called[form]))
            continue;
        char reason[TEXT_SIZE];
        enum hook_id id = LOAD(unknown_form_relatives[form]);
        snprintf(reason, sizeof reason,
                 "calls of %.*s went unrecorded: the driver has a form that is new to graphwatch", base_length(id),
                 hooks[id].name);
        EMIT(loss, .reason = intern_string(reason));
        if (!has_said)
            say("%s", reason);
        is_written[form] = has_said = true;
    }
}

static int find_driver(struct dl_phdr_info *library, size_t size, void *unused)
{
    (void)size, (void)unused;
    return is_driver(library->dlpi_name);
}

bool missed_all_calls(void)
{
    bool lookups_were_wrapped = LOAD(saw_lookup) && !LOAD(saw_unwrapped);
    return opened_at_exit = !LOAD(saw_init) && !lookups_were_wrapped && dl_iterate_phdr(find_driver, NULL) &&
                            driver_started_unseen();
}
