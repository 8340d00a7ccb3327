#include "doctor.h"

#include "launch/shim_path.h"
#include "support/words.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>

enum { OLDEST_DRIVER = 12000 };

static bool is_in_shim(const void *function)
{
    Dl_info library;
    return function && dladdr(function, &library) && starts_with(base_name(library.dli_fname), "libgraphwatch.");
}

static int find_loaded_shim(struct dl_phdr_info *library, size_t size, void *path)
{
    (void)size;
    if (!starts_with(base_name(library->dlpi_name), "libgraphwatch."))
        return false;
    *(const char **)path = library->dlpi_name;
    return true;
}

static void set_text(json_t *facts, const char *name, const char *text)
{
    json_object_set_new(facts, name, json_string(text ? printable(text, strlen(text)) : ""));
}

/* No context is made, so a job that is using the GPUs is not disturbed. */
static void ask_driver(json_t *facts, void *driver)
{
    int (*initialise)(unsigned) = dlsym(driver, "cuInit"), (*get_version)(int *) = dlsym(driver, "cuDriverGetVersion");
    int (*count_devices)(int *) = dlsym(driver, "cuDeviceGetCount");
    int (*name_device)(char *, int, int) = dlsym(driver, "cuDeviceGetName");
    int (*name_error)(int, const char **) = dlsym(driver, "cuGetErrorName");
    struct link_map *library;
    char path[PATH_MAX], name[256] = "";
    set_text(facts, "driver", dlinfo(driver, RTLD_DI_LINKMAP, &library) ? "?" : realpath(library->l_name, path));
    if (!initialise || !get_version || !count_devices || !name_device || !name_error) {
        set_text(facts, "error", "it is not a whole CUDA driver");
        return;
    }
    int version = 0, devices = 0, result = initialise(0);
    const char *error = NULL;
    get_version(&version);
    if (result || (result = count_devices(&devices)) || (result = name_device(name, sizeof name - 1, 0))) {
        name_error(result, &error);
        set_text(facts, "error", format("it fails with error %d (%s)", result, error ?: "no name"));
    }
    json_object_set_new(facts, "version", json_integer(version));
    json_object_set_new(facts, "hooked", json_boolean(is_in_shim(dlsym(driver, "cuGraphLaunch"))));
    json_object_set_new(facts, "gives_arguments", json_boolean(dlsym(driver, "cuFuncGetParamInfo")));
    set_text(facts, "devices", format("%s, the first %s", counted(devices, "device"), name));
}

int print_driver_facts(void)
{
    json_t *facts = json_object();
    const char *shim = NULL;
    json_object_set_new(facts, "loaded", json_boolean(dl_iterate_phdr(find_loaded_shim, &shim)));
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL);
    if (driver)
        ask_driver(facts, driver);
    else
        set_text(facts, "error", dlerror());
    bool unwinds = dlopen("libunwind.so.8", RTLD_LAZY | RTLD_LOCAL) ||
                   (shim && dlopen(format("%.*slibunwind.so.8", (int)(base_name(shim) - shim), shim), RTLD_LAZY));
    json_object_set_new(facts, "unwinds", json_boolean(unwinds));
    json_dumpf(facts, stdout, JSON_COMPACT);
    putchar('\n');
    json_decref(facts);
    return STATUS_PASS;
}

static void judge_driver(observation_list *list, const struct probe *probe, bool under_shim)
{
    const json_t *facts = probe->facts;
    int version = (int)json_integer_value(json_object_get(facts, "version"));
    if (!*fact(facts, "driver")) {
        observe(list, "driver", HEALTH_WARNING, "none, so traces can be read here but not made: %s",
                fact(facts, "error"));
        return;
    }
    const char *driver = format("CUDA %d.%d, %s", version / 1000, version % 1000 / 10, fact(facts, "driver"));
    if (*fact(facts, "error"))
        observe(list, "driver", HEALTH_WARNING, "%s; no GPU can be used here: %s", driver, fact(facts, "error"));
    else
        observe(list, "driver", HEALTH_OK, "%s; %s", driver, fact(facts, "devices"));
    if (version && version < OLDEST_DRIVER)
        observe(list, "driver", HEALTH_WARNING, "graphwatch is made for CUDA 12 and later");
    if (version && !is_so(facts, "gives_arguments"))
        observe(list, "unseen", HEALTH_WARNING,
                "kernels' arguments, and so moved inputs and most stale addresses: they need a driver for CUDA 12.4");
    if (under_shim && version && !is_so(facts, "hooked"))
        observe(list, "shim", HEALTH_PROBLEM,
                "it loads, but the driver's calls pass it by; another tool may take them");
}

const char *examine_shim_and_driver(observation_list *list)
{
    static const char *const command[] = {"/proc/self/exe", "doctor", NULL};
    const char *problem, *shim = find_shim(&problem), *others = getenv("LD_PRELOAD");
    struct probe probe = run_probe(shim, command);
    bool loads = shim && is_so(probe.facts, "loaded");
    if (shim && !probe.facts) {
        problem = format("%s breaks a program that loads it (%s)", shim, probe.failure);
        probe = run_probe(NULL, command);
    } else if (shim && !loads) {
        problem = format("%s does not load. %s", shim, probe.said);
    }
    if (loads)
        observe(list, "shim", HEALTH_OK, "%s loads", shim);
    else
        observe(list, "shim", probe.facts || !shim ? HEALTH_PROBLEM : HEALTH_WARNING, "%s", problem);
    if (others && *others)
        observe(list, "shim", HEALTH_NOTE, "LD_PRELOAD is set already, and the shim goes in front of it: %s", others);
    if (loads && !is_so(probe.facts, "unwinds"))
        observe(list, "shim", HEALTH_NOTE, "libunwind.so.8 is missing, so native stacks cost more to take");
    if (probe.facts)
        judge_driver(list, &probe, loads);
    else
        observe(list, "driver", HEALTH_PROBLEM, "it cannot be examined, even without the shim (%s)", probe.failure);
    json_decref(probe.facts);
    return loads ? shim : NULL;
}
