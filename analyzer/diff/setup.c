/* Versions, devices and settings. */
#include "difference.h"

#include "support/words.h"

static const struct property versions[] = {
    {"torch", "PyTorch"},
    {"python", "Python"},
    {"driver", "CUDA version of the driver"},
    {"nccl", "NCCL"},
};
static const struct property libraries[] = {
    {"libcuda", "driver"}, {"libcudart", "CUDA runtime"}, {"libcublas", "cuBLAS"}, {"libcudnn", "cuDNN"}};

/* Variables that tell one launch, process or folder from another, and say nothing of how the work is done. */
static const char *const incidental_prefixes[] = {
    "GRAPHWATCH_",          "TORCHELASTIC_", "MASTER_",     "SLURM_",       "LOCAL_RANK",
    "CUDA_VISIBLE_DEVICES", "NCCL_COMM_ID",  "NCCL_HOSTID", "PYTORCH_TEST",
};
static const char *const incidental_suffixes[] = {"_DIR", "_FILE", "_HOME", "_PATH", "_ROOT", "_DIRECTORY", "_TRACE"};

static bool texts_differ(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) != 0 : a != b;
}

/* What is known of one side alone is no difference: NCCL's version, say, is recorded only if NCCL is called. */
static void compare_known(struct difference *difference, const char *subject, const char *a, const char *b)
{
    if (a && b && texts_differ(a, b))
        add_change(difference, subject, a, b);
}

/* The version of its package if both sides have that, and otherwise the one in its file's name. */
static void compare_library(struct difference *difference, const struct profile pair[SIDES], struct property library)
{
    const char *packaged[SIDES], *named[SIDES];
    FOR_EACH_SIDE(side)
    {
        const char *path = process_property(pair[side].process, format("%s.path", library.key));
        const char *suffix = path ? strstr(base_name(path), ".so.") : NULL;
        named[side] = suffix ? suffix + strlen(".so.") : NULL;
        packaged[side] = process_property(pair[side].process, format("%s.version", library.key));
    }
    const char *a = packaged[SIDE_A] ?: named[SIDE_A], *b = packaged[SIDE_B] ?: named[SIDE_B];
    /* A bare 9 agrees with 9.19.0. */
    if (a && b && !starts_with(a, format("%s.", b)) && !starts_with(b, format("%s.", a)))
        compare_known(difference, library.value, a, b);
}

static void compare_versions(difference_list *list, const struct profile pair[SIDES])
{
    struct difference difference = {.topic = TOPIC_VERSIONS};
    for (size_t i = 0; i < COUNT_OF(versions); i++)
        compare_known(&difference, versions[i].value, process_property(pair[SIDE_A].process, versions[i].key),
                      process_property(pair[SIDE_B].process, versions[i].key));
    for (size_t i = 0; i < COUNT_OF(libraries); i++)
        compare_library(&difference, pair, libraries[i]);
    add_difference(list, difference);
}

struct devices {
    const char *names;
    uint64_t count, bytes;
};

/* Ordinals are left out: a rank may get another card of the same kind. */
static struct devices devices_of(const struct process *process)
{
    struct devices devices = {0};
    FOR_EACH(property, &process->properties) {
        if (!starts_with(property->key, "device."))
            continue;
        if (ends_with(property->key, ".bytes"))
            devices.bytes = MAX(devices.bytes, strtoull(property->value, NULL, 10));
        if (!ends_with(property->key, ".name"))
            continue;
        devices.count++;
        if (!devices.names || !strstr(devices.names, property->value))
            devices.names = devices.names ? format("%s, %s", devices.names, property->value) : property->value;
    }
    return devices;
}

static void compare_devices(difference_list *list, const struct profile pair[SIDES])
{
    struct difference difference = {.topic = TOPIC_DEVICES};
    struct devices a = devices_of(pair[SIDE_A].process), b = devices_of(pair[SIDE_B].process);
    compare_known(&difference, "model", a.names, b.names);
    if (a.bytes && b.bytes && amounts_differ(exactly((double)a.bytes), exactly((double)b.bytes), DEVICE_SIZE_TOLERANCE))
        add_change(&difference, "memory", as_bytes(a.bytes), as_bytes(b.bytes));
    if (a.count && b.count && a.count != b.count)
        add_change(&difference, "devices of a process", as_number(a.count), as_number(b.count));
    long ranks[SIDES] = {MAX(pair[SIDE_A].process->world_size, 1), MAX(pair[SIDE_B].process->world_size, 1)};
    if (ranks[SIDE_A] != ranks[SIDE_B])
        add_change(&difference, "ranks", as_number(ranks[SIDE_A]), as_number(ranks[SIDE_B]));
    add_difference(list, difference);
}

static bool is_setting(const char *key)
{
    if (!starts_with(key, "env."))
        return false;
    const char *name = key + strlen("env.");
    for (size_t i = 0; i < COUNT_OF(incidental_prefixes); i++)
        if (starts_with(name, incidental_prefixes[i]))
            return false;
    for (size_t i = 0; i < COUNT_OF(incidental_suffixes); i++)
        if (ends_with(name, incidental_suffixes[i]))
            return false;
    return true;
}

/* Of the preloads only the names count, and the shim's does not. */
static const char *setting_of(const struct process *process, const char *key)
{
    const char *value = process_property(process, key), *names = NULL;
    if (!value || strcmp(key, "env.LD_PRELOAD") != 0)
        return value;
    for (size_t length; *(value += strspn(value, ": ")); value += length) {
        length = strcspn(value, ": ");
        const char *name = base_name(format("%.*s", (int)length, value));
        if (!strstr(name, "graphwatch"))
            names = names ? format("%s %s", names, name) : name;
    }
    return names;
}

static void compare_settings(difference_list *list, const struct profile pair[SIDES])
{
    struct difference difference = {.topic = TOPIC_SETTINGS};
    FOR_EACH_SIDE(side)
    {
        FOR_EACH(property, &pair[side].process->properties) {
            const char *key = property->key;
            if (!is_setting(key) || (side == SIDE_B && process_property(pair[SIDE_A].process, key)))
                continue;
            const char *a = setting_of(pair[SIDE_A].process, key), *b = setting_of(pair[SIDE_B].process, key);
            if (!texts_differ(a, b))
                continue;
            add_change(&difference, key + strlen("env."), a, b);
            LAST(&difference.changes).weight = 0; /* by name, since the environment has no order */
        }
    }
    add_difference(list, difference);
}

void compare_setup(difference_list *list, const struct profile pair[SIDES])
{
    compare_versions(list, pair);
    compare_devices(list, pair);
    compare_settings(list, pair);
}
